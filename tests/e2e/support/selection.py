"""Markers that apply to only some cases of a test.

    @pytest.mark.soak(but=["opensearch-once"])      # `make test` runs that case, and no other
    @pytest.mark.engines(only=["opensearch-once"])

A case is named by its id, which pytest prints between brackets.
"""

import pytest


def narrow_markers(cases: list[pytest.Function]) -> None:
    """`cases` are all those of one test. A misspelt id would hide a case, so it is an error."""
    known = {_id_of(case) for case in cases}
    for case in cases:
        for mark in case.own_markers:
            unknown = {*mark.kwargs.get("but", []), *mark.kwargs.get("only", [])} - known
            assert not unknown, f"{case.originalname} has no case {unknown}, only {known}"
        case.own_markers[:] = [mark for mark in case.own_markers if _applies(mark, _id_of(case))]


def _id_of(case: pytest.Function) -> str:
    return case.callspec.id if hasattr(case, "callspec") else ""


def _applies(mark: pytest.Mark, id: str) -> bool:
    return id in mark.kwargs.get("only", [id]) and id not in mark.kwargs.get("but", [])

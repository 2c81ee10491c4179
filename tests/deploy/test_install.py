"""What `make install` leaves: the program, its man page, its completion and its unit."""

import os
import re

import pytest

from support.servers import CHECKOUT
from tools import attempt, run


def make_install(bulkhop, *variables):
    build = os.path.relpath(bulkhop.binary.parent, CHECKOUT)
    run("make", "-C", CHECKOUT, "install", f"BUILD={build}", *variables)


@pytest.fixture
def prefix(bulkhop, tmp_path):
    make_install(bulkhop, f"PREFIX={tmp_path}/prefix")
    return tmp_path / "prefix"


def test_destdir_stages_everything_and_leaves_no_trace_in_the_unit(bulkhop, tmp_path):
    stage = tmp_path / "a stage"
    make_install(bulkhop, f"PREFIX={tmp_path}/opt", f"DESTDIR={stage}")
    assert not (tmp_path / "opt").exists()
    (unit,) = stage.rglob("bulkhop.service")
    assert f"\nExecStart={tmp_path}/opt/bin/bulkhop run " in unit.read_text()


def test_systemd_accepts_the_unit(prefix):
    unit = prefix / "lib/systemd/system/bulkhop.service"
    result = attempt("systemd-analyze", "verify", "--man=no", unit)
    # An unknown key is only a warning.
    assert (result.returncode, "bulkhop" in result.stderr) == (0, False), result.stderr


def test_the_man_page_has_every_line_of_help(prefix):
    source = prefix / "share/man/man1/bulkhop.1"
    page = attempt("groff", "-man", "-ww", "-Tascii", "-P-cbou", source)
    assert page.stderr == ""
    text = "".join(page.stdout.split())
    commands = re.findall(r"^  ([a-z]+) ", run(prefix / "bin/bulkhop", "--help"), re.MULTILINE)
    assert "run" in commands
    for command in commands:
        for line in run(prefix / "bin/bulkhop", command, "--help").splitlines():
            if not line.startswith("Options"):
                assert "".join(line.removeprefix("Usage:").split()) in text


@pytest.mark.parametrize("line, expected", [
    ("p", ["preview", "publish"]),
    ("--ver", ["--version"]),
    ("run --u", ["--until-empty"]),
    ("dead --u", ["--until"]),
    ("check --con", ["--config"]),
    ("dead ", ["list", "summary", "replay", "purge"]),
    ("reindex r", ["run", "rollback"]),
    ("reindex run --fr", ["--from", "--from-config"]),
    ("diff --ex", ["--examples"]),
    ("w", ["wait"]),
    ("wait --t", ["--timeout"]),
    ("run --engine ", ["elasticsearch", "opensearch", "meilisearch"]),
    ("run --set batch.max_w", ["batch.max_wait="]),
    ("run -c ", []),
    ("nonsense ", []),
])
def test_completion(prefix, line, expected):
    script = """
        source "$0"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _bulkhop "$1" "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[@]}"
    """
    completion = prefix / "share/bash-completion/completions/bulkhop"
    words = [prefix / "bin/bulkhop", *line.split(" ")]
    assert run("bash", "-c", script, completion, *words).split() == expected

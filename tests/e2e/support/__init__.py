"""Helpers for the end-to-end tests. conftest.py hands them out as fixtures."""

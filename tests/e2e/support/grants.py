"""The journal's rights, as `check` prints them."""

import json
from typing import Any

from .route import Route


def printed_grant(route: Route, **settings: Any) -> dict[str, Any]:
    """`check` only warns of it."""
    (line,) = [line for line in route.command("check", **settings).stdout.splitlines()
               if "lack a right" in line]
    assert line.startswith(f"warn journal {route.settings['sink.journal']} ")
    return json.loads(line[line.index("{"):])

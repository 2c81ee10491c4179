"""What a user of the broker may do."""

import re
from dataclasses import dataclass, field


@dataclass
class Rights:
    """Each is a list of names, in which `*` matches anything."""

    configure: list[str] = field(default_factory=list)
    write: list[str] = field(default_factory=list)
    read: list[str] = field(default_factory=list)

    def grant_all(self, *names: str) -> None:
        for granted in (self.configure, self.write, self.read):
            granted.extend(names)

    @staticmethod
    def pattern(names: list[str]) -> str:
        return "^(" + "|".join(name.replace(".", "[.]").replace("*", ".*") for name in names) + ")$"

    @staticmethod
    def covers(names: list[str], name: str) -> bool:
        return bool(re.match(Rights.pattern(names), name))

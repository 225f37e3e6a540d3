"""The result of one check."""

from dataclasses import dataclass
from typing import Literal, Self

Area = Literal["model", "DNS", "connection", "TLS", "login", "topic", "ACL"]


@dataclass(frozen=True)
class SetupFinding:
    area: Area
    ok: bool
    detail: str

    @classmethod
    def passed(cls, area: Area, detail: str) -> Self:
        return cls(area, True, detail)

    @classmethod
    def failed(cls, area: Area, detail: str) -> Self:
        return cls(area, False, detail)

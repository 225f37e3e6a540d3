"""The result of one check."""

from dataclasses import dataclass
from typing import Literal, Self

Area = Literal["model", "DNS", "connection", "TLS", "login", "topic", "ACL"]


@dataclass(frozen=True)
class SetupFinding:
    area: Area
    ok: bool
    detail: str
    is_warning: bool = False

    @classmethod
    def passed(cls, area: Area, detail: str) -> Self:
        return cls(area, True, detail)

    @classmethod
    def warning(cls, area: Area, detail: str) -> Self:
        return cls(area, True, detail, is_warning=True)

    @classmethod
    def failed(cls, area: Area, detail: str) -> Self:
        return cls(area, False, detail)

    @property
    def verdict(self) -> str:
        if self.is_warning:
            return "warn"
        return "ok" if self.ok else "FAIL"

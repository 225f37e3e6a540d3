"""The settings of `subtone serve`."""

from pathlib import Path
from typing import Self

from pydantic import Field, SecretStr, model_validator

from subtone_schemas.section import Section

_MIB = 2**20


class ServeSettings(Section):
    """`[serve]`. Only `serve` reads `token_file`, so other roles can share the settings without the file."""

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8000, ge=0, le=65535)
    token: SecretStr | None = None
    token_file: Path | None = None
    allow_anonymous: bool = False
    allowed_hosts: list[str] = []
    max_request_mib: float = Field(default=8, gt=0, allow_inf_nan=False)
    max_events: int = Field(default=10_000, ge=1)
    max_queue_mib: float = Field(default=64, gt=0, allow_inf_nan=False)

    @property
    def max_request_bytes(self) -> int:
        return int(self.max_request_mib * _MIB)

    @property
    def max_queue_bytes(self) -> int:
        return int(self.max_queue_mib * _MIB)

    @model_validator(mode="after")
    def _check_parts_fit(self) -> Self:
        if self.token is not None and self.token_file:
            raise ValueError("give token or token_file, not both")
        if self.max_queue_mib < 2 * self.max_request_mib:
            raise ValueError("max_queue_mib must be at least twice max_request_mib")
        return self

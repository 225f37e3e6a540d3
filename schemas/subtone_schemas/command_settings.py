"""The settings `[drift]`, `[index]`, `[change]` and `[experts]`, which only some commands read."""

import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, SecretStr, model_validator

from subtone_schemas.connection import AwsRegion, Credentials
from subtone_schemas.manifest import NAME_PATTERN
from subtone_schemas.section import Section

ChangeMethod = Literal["fresh", "graph-cut", "cosine", "jaccard", "new-words", "new-share"]
Versioning = Literal["keep", "internal"]
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]+=*")


class DriftSettings(Section):
    """`[drift]`, for `monitor` and `report`."""

    aliases: dict[str, str] = {}
    bucket_hours: PositiveInt = 24
    lateness_hours: int = Field(default=6, ge=0)
    settle_seconds: PositiveInt = 20
    max_outlets: PositiveInt = 10_000
    metric_outlets: int = Field(default=200, ge=0)


class IndexSettings(Credentials):
    """`[index]`: an OpenSearch or Elasticsearch index that already holds the user's documents."""

    secret_names: ClassVar[tuple[str, ...]] = (*Credentials.secret_names, "api_key")

    url: str = "http://localhost:9200"
    api_key: SecretStr | None = None
    aws_region: AwsRegion | None = None
    name: str | None = None
    field: str = Field(default="subtone", pattern=f"^{NAME_PATTERN}$")
    create_missing: bool = False
    put_mapping: bool = True
    versioning: Versioning = "keep"
    wait_seconds: float = Field(default=3600, ge=0)

    @model_validator(mode="after")
    def _check_parts_fit(self) -> Self:
        if not self.url.startswith(("http://", "https://")) or "@" in self.url:
            raise ValueError("url must start with http:// or https://, and a login goes in username and password")
        if bool(self.username) != bool(self.password):
            raise ValueError("a login needs username and password (or password_file)")
        if sum(map(bool, (self.username, self.api_key, self.aws_region))) > 1:
            raise ValueError("give one login: username and password, api_key, or aws_region")
        if self.api_key is not None and not _BASE64.fullmatch(self.api_key.get_secret_value()):
            raise ValueError("api_key must be the key's `encoded` form, which is base64")
        if (self.ca_file or self.cert_file) and self.url.startswith("http://"):
            raise ValueError("certificates are set, but an http:// url would not use them")
        return self


class ChangeSettings(Section):
    """`[change]`. Each issue has the phrases that put an article on it; with no issues, its first tag does."""

    issues: dict[str, Annotated[list[str], Field(min_length=1)]] = {}
    method: ChangeMethod = "fresh"
    max_issues: PositiveInt = 3000


class ExpertsSettings(Section):
    """`[experts]`."""

    policy_outlets: list[str] = []
    topics: int | None = Field(default=None, ge=2, le=1000)
    sweeps: PositiveInt = 200
    gamma: float = Field(default=10_000, gt=0)

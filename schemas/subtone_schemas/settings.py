"""Settings, from flags, then `SUBTONE_*` variables, then `subtone.toml`."""

import os
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from subtone_schemas.connection import KafkaSettings, RegistrySettings, Section
from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import EVENT_TYPES, Kind
from subtone_schemas.features import ChangeSettings, DriftSettings, ExpertsSettings, IndexSettings
from subtone_schemas.tasks import TaskSettings

CONFIG_VARIABLE = "SUBTONE_CONFIG"


class Topics(Section):
    """`[topics]`."""

    articles_raw: str = "articles.raw"
    articles_labeled: str = "articles.labeled"
    questions_raw: str = "questions.raw"
    questions_labeled: str = "questions.labeled"
    posts_raw: str = "posts.raw"
    posts_labeled: str = "posts.labeled"
    feedback: str = "labels.feedback"
    alerts: str = "drift.alerts"
    dead_letter: str = "subtone.dead-letter"
    by_outlet: str = "subtone.by-outlet"
    by_issue: str = "subtone.by-issue"
    state: str = "subtone.state"

    def raw(self, kind: Kind) -> str:
        return str(getattr(self, f"{kind}s_raw"))

    def labeled(self, kind: Kind) -> str:
        return str(getattr(self, f"{kind}s_labeled"))

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        names = list(self.model_dump().values())
        if len(set(names)) < len(names):
            raise ValueError("each topic needs a name of its own, or a worker would read its own output")
        return self


class InputSettings(Section):
    """`[input.<kind>]`: where our fields stand in the user's events, as paths such as `content.blocks.0.text`."""

    fields: dict[str, str] = {}
    carry: list[str] = []
    id_from_key: bool = False


class Settings(BaseSettings):
    """Everything that a Subtone process can be told."""

    model_config = SettingsConfigDict(
        env_prefix="SUBTONE_", env_nested_delimiter="__", env_ignore_empty=True, hide_input_in_errors=True
    )

    broker: str = "localhost:9092"
    home: Path = Path("~/.local/share/subtone")
    model_store: str | None = None
    archive: str | None = None
    retention_days: int | None = Field(default=None, ge=1)
    group: str | None = None
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = Field(default=None, ge=0, le=65535)
    carry_headers: list[str] = ["traceparent", "tracestate"]
    flood_limit: int = Field(default=250, ge=0)
    stall_seconds: float = Field(default=30, gt=0)
    tagger: str = "en_core_web_sm"
    topics: Topics = Topics()
    kafka: KafkaSettings = KafkaSettings()
    registry: RegistrySettings = RegistrySettings()
    drift: DriftSettings = DriftSettings()
    index: IndexSettings = IndexSettings()
    change: ChangeSettings = ChangeSettings()
    experts: ExpertsSettings = ExpertsSettings()
    input: dict[Kind, InputSettings] = {}
    tasks: dict[str, TaskSettings] = {}

    @property
    def model_store_location(self) -> str:
        return self.model_store or str(self.home / "models")

    @property
    def archive_location(self) -> str:
        return self.archive or str(self.home / "archive")

    @model_validator(mode="after")
    def _check_mapped_fields(self) -> Self:
        for kind, section in self.input.items():
            known = EVENT_TYPES[kind].__struct_fields__
            if unknown := sorted(set(section.fields) - set(known)):
                raise ValueError(f"input.{kind}.fields maps {', '.join(unknown)}; the fields are {', '.join(known)}")
        return self

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, InitSettingsSource(settings_cls, _read_config())


def _read_config() -> dict[str, Any]:
    named = os.environ.get(CONFIG_VARIABLE)
    path = Path(named or "subtone.toml")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")) if named or path.exists() else {}
    except ValueError as error:
        raise SubtoneError(f"{path} is not valid TOML: {error}") from error


def _describe(problem: ErrorDetails) -> str:
    place = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"there is no setting {place}"
    return f"{place}: {problem['msg'].removeprefix('Value error, ')}".removeprefix(": ")


def load_settings(**flags: Any) -> Settings:
    """Return the settings, with every flag that was given on top."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        raise SubtoneError("Bad settings. " + "; ".join(map(_describe, error.errors()))) from None
    except (OSError, ValueError) as error:
        raise SubtoneError(f"Bad settings. {error}") from None

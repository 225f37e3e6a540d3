"""Everything that a Subtone process can be told. `load_settings` reads it; all other code is handed it."""

import dataclasses
import re
from collections import Counter
from pathlib import Path
from typing import Self, get_args

from pydantic import ConfigDict, Field, model_validator

from subtone_schemas.command_settings import ChangeSettings, DriftSettings, ExpertsSettings, IndexSettings
from subtone_schemas.connection import KafkaSettings, RegistrySettings
from subtone_schemas.errors import SubtoneError
from subtone_schemas.kinds import BUILT_IN_KINDS, InputSettings, Kind, KindSettings, resolve_kind
from subtone_schemas.manifest import NAME_PATTERN
from subtone_schemas.section import Section, no_such_setting
from subtone_schemas.serve_settings import ServeSettings
from subtone_schemas.tasks import Effort, TaskSettings

_KAFKA_TOPIC_NAME = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}")


class Topics(Section):
    """`[topics]`. For each kind, `<kind>s_raw` and `<kind>s_labeled` rename its input and its output."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, str] = Field(init=False)

    feedback: str = "labels.feedback"
    alerts: str = "drift.alerts"
    dead_letter: str = "subtone.dead-letter"
    by_outlet: str = "subtone.by-outlet"
    by_issue: str = "subtone.by-issue"
    state: str = "subtone.state"

    @property
    def shared(self) -> dict[str, str]:
        """The topics that belong to no one kind, by their keys."""
        return {key: getattr(self, key) for key in Topics.model_fields}


def raw_topic_key(kind: str) -> str:
    return f"{kind}s_raw"


def labeled_topic_key(kind: str) -> str:
    return f"{kind}s_labeled"


class Settings(Section):
    """The settings, with every default in place. Making one reads no file and no variable.

    Example:
        >>> settings = Settings(kinds={"ticket": {"text": ["subject", "description"]}})
        >>> settings.kind("ticket").output
        'tickets.labeled'
    """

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
    effort: Effort = "auto"
    tagger: str = "en_core_web_sm"
    topics: Topics = Topics()
    kafka: KafkaSettings = KafkaSettings()
    registry: RegistrySettings = RegistrySettings()
    drift: DriftSettings = DriftSettings()
    index: IndexSettings = IndexSettings()
    change: ChangeSettings = ChangeSettings()
    experts: ExpertsSettings = ExpertsSettings()
    serve: ServeSettings = ServeSettings()
    kinds: dict[str, KindSettings] = {}
    input: dict[str, InputSettings] = {}
    tasks: dict[str, TaskSettings] = {}

    @property
    def model_store_location(self) -> str:
        return self.model_store or str(self.home / "models")

    @property
    def archive_location(self) -> str:
        return self.archive or str(self.home / "archive")

    @property
    def kind_names(self) -> list[str]:
        """The built-in kinds come first."""
        return list({**BUILT_IN_KINDS, **self.kinds})

    @property
    def all_kinds(self) -> list[Kind]:
        return [self.kind(name) for name in self.kind_names]

    @property
    def all_topics(self) -> list[str]:
        topics: list[str] = []
        for kind in self.all_kinds:
            topics += [*kind.topics, kind.output]
        return [*topics, *self.topics.shared.values()]

    def kind(self, name: str) -> Kind:
        if name not in self.kind_names:
            raise SubtoneError(self._no_such_kind(name))
        kind = resolve_kind(name, self.kinds.get(name), self.input.get(name))
        if raw_topic := getattr(self.topics, raw_topic_key(name), None):
            kind = dataclasses.replace(kind, topics=(raw_topic,))
        if labeled_topic := getattr(self.topics, labeled_topic_key(name), None):
            kind = dataclasses.replace(kind, output=labeled_topic)
        return kind

    def with_effort(self, effort: Effort | None) -> Self:
        """Return these settings with one effort for every task, whatever its own table says. None changes nothing."""
        if effort is None:
            return self
        if effort not in get_args(Effort):
            raise SubtoneError(f"there is no effort {effort!r}; the efforts are {', '.join(get_args(Effort))}")
        tasks = {name: options.model_copy(update={"effort": None}) for name, options in self.tasks.items()}
        return self.model_copy(update={"effort": effort, "tasks": tasks})

    def effort_for(self, task: str) -> Effort:
        return self.tasks.get(task, TaskSettings()).effort or self.effort

    def _no_such_kind(self, name: str) -> str:
        known = ", ".join(self.kind_names)
        return f"there is no kind {name!r}; the kinds are {known}, and [kinds] in subtone.toml adds more"

    @model_validator(mode="after")
    def _check_kinds(self) -> Self:
        for name in self.kinds:
            if not re.fullmatch(NAME_PATTERN, name):
                raise ValueError(f"{name!r} is no valid name for a kind: use up to 64 letters, digits, - and _")
        for name in self.input:
            if name not in self.kind_names:
                raise ValueError(f"input.{name}: {self._no_such_kind(name)}")
        for task, options in self.tasks.items():
            if options.kind and options.kind not in self.kind_names:
                raise ValueError(f"tasks.{task}.kind: {self._no_such_kind(options.kind)}")
        for kind in self.all_kinds:
            known = kind.event_type.__struct_fields__
            unknown = sorted(set(kind.mapped_fields) - set(known))
            if unknown:
                listed = ", ".join(unknown)
                raise ValueError(f"input.{kind.name}.fields maps {listed}; the fields are {', '.join(known)}")
        return self

    @model_validator(mode="after")
    def _check_topics(self) -> Self:
        keys_of_kinds = {*map(raw_topic_key, self.kind_names), *map(labeled_topic_key, self.kind_names)}
        for key in self.topics.model_extra or ():
            if key not in keys_of_kinds:
                raise ValueError(no_such_setting(["topics", key], [*keys_of_kinds, *self.topics.shared]))
        for topic, uses in Counter(self.all_topics).items():
            if not _KAFKA_TOPIC_NAME.fullmatch(topic):
                raise ValueError(f"{topic!r} is no valid name for a topic: use up to 249 letters, digits, ., - and _")
            if uses > 1:
                raise ValueError(
                    f"{topic} is used twice; each topic needs a name of its own, or a worker would read its own output"
                )
        return self

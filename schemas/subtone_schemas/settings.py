"""Everything that a Subtone process can be told. `load_settings` reads it; all other code is handed it."""

import dataclasses
import re
from collections import Counter
from pathlib import Path
from typing import Self, get_args

from pydantic import ConfigDict, Field, ValidationInfo, field_validator, model_validator

from subtone_schemas.command_settings import ChangeSettings, DriftSettings, ExpertsSettings, IndexSettings
from subtone_schemas.connection import KafkaSettings, RegistrySettings
from subtone_schemas.enrich import check_enrich
from subtone_schemas.errors import SubtoneError
from subtone_schemas.kinds import BUILT_IN_KINDS, InputSettings, Kind, KindSettings, resolve_kind
from subtone_schemas.manifest import NAME_PATTERN
from subtone_schemas.namespaces import namespaced, namespaced_location
from subtone_schemas.routes import check_destinations, topics_of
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

    namespace: str | None = None
    """Keeps groups, stored data and the topics that have default names apart from another deployment's."""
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
    topics: Topics = Field(default=Topics(), validate_default=True)
    kafka: KafkaSettings = KafkaSettings()
    registry: RegistrySettings = RegistrySettings()
    drift: DriftSettings = DriftSettings()
    index: IndexSettings = Field(default=IndexSettings(), validate_default=True)
    change: ChangeSettings = ChangeSettings()
    experts: ExpertsSettings = ExpertsSettings()
    serve: ServeSettings = ServeSettings()
    kinds: dict[str, KindSettings] = {}
    input: dict[str, InputSettings] = {}
    tasks: dict[str, TaskSettings] = {}

    @property
    def model_store_location(self) -> str:
        return namespaced_location(self.namespace, self.model_store or str(self.home / "models"))

    @property
    def archive_location(self) -> str:
        return namespaced_location(self.namespace, self.archive or str(self.home / "archive"))

    @property
    def kind_names(self) -> list[str]:
        """The built-in kinds come first."""
        return list({**BUILT_IN_KINDS, **self.kinds})

    @property
    def all_kinds(self) -> list[Kind]:
        return [self.kind(name) for name in self.kind_names]

    @property
    def monitored_kinds(self) -> list[Kind]:
        """Articles, and each kind that has a `time` or a `by`."""
        return [kind for kind in self.all_kinds if kind.time or kind.by]

    @property
    def all_topics(self) -> list[str]:
        topics = self._inputs_outputs_and_shared_topics()
        routes = [route for kind in self.all_kinds for route in kind.routes]
        return topics + [topic for topic in topics_of(routes) if topic not in topics]

    def _inputs_outputs_and_shared_topics(self) -> list[str]:
        topics: list[str] = []
        for kind in self.all_kinds:
            topics += [*kind.topics, kind.output]
        return [*topics, *self.topics.shared.values()]

    def kind(self, name: str) -> Kind:
        if name not in self.kind_names:
            raise SubtoneError(self._no_such_kind(name))
        kind = resolve_kind(name, self.kinds.get(name), self.input.get(name), self.namespace)
        if raw_topic := getattr(self.topics, raw_topic_key(name), None):
            kind = dataclasses.replace(kind, topics=(raw_topic,))
        if labeled_topic := getattr(self.topics, labeled_topic_key(name), None):
            kind = dataclasses.replace(kind, output=labeled_topic)
        return kind

    def group_name(self, default: str) -> str:
        """Return a role's consumer group. Even a named one has the namespace, or each deployment would miss events."""
        return namespaced(self.namespace, self.group or default)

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

    @field_validator("namespace")
    @classmethod
    def _check_namespace(cls, namespace: str | None) -> str | None:
        if namespace and not re.fullmatch(NAME_PATTERN, namespace):
            raise ValueError("use up to 64 letters, digits, - and _")
        return namespace

    @field_validator("topics")
    @classmethod
    def _add_namespace_to_topics(cls, topics: Topics, info: ValidationInfo) -> Topics:
        namespace = info.data.get("namespace")
        if not namespace:
            return topics
        unnamed_keys = topics.shared.keys() - topics.model_fields_set
        return topics.model_copy(update={key: namespaced(namespace, topics.shared[key]) for key in unnamed_keys})

    @field_validator("index")
    @classmethod
    def _add_namespace_to_index_field(cls, index: IndexSettings, info: ValidationInfo) -> IndexSettings:
        """The index is the user's, so two deployments may write to the same documents."""
        namespace = info.data.get("namespace")
        if not namespace or "field" in index.model_fields_set:
            return index
        return index.model_copy(update={"field": f"{index.field}_{namespace}"})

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
        check_destinations(self.all_kinds, self.topics.shared.values())
        return self

    @model_validator(mode="after")
    def _check_enrich(self) -> Self:
        for kind in self.all_kinds:
            check_enrich(kind)
        return self

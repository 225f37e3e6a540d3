"""Kinds of event, as data: where each is read and published, where its fields stand, and which tasks label it."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from subtone_schemas.events import GROUPING_FIELDS, Article, Event, event_type, grouped_type
from subtone_schemas.manifest import NAME_PATTERN
from subtone_schemas.namespaces import namespaced
from subtone_schemas.routes import Route
from subtone_schemas.section import Section

# A key or a column may have any name, so only what is surely meant as a pattern or a query counts.
_NO_PATH = re.compile(
    r"""
    ^\s*$                   # nothing
    | ^\. | \.\.            # an empty step, as in jq
    | ^\$($|[.\[])          # the root of JSONPath
    | (^|\.)\*+($|\.)       # a wildcard
    | \[\*?\]               # every item of a list
    """,
    re.VERBOSE,
)
_ARTICLE_FIELDS = {"time": "published_at", "by": "outlet"}


def _check_carried(path: str) -> str:
    if _NO_PATH.search(path):
        raise ValueError(
            f"the path {path!r} can never match. Join names and list numbers with dots, as in `meta.tags.0`, with no "
            "`$` or `*`. To keep every field, set `enrich` under [kinds]"
        )
    return path


def _as_list(value: object) -> object:
    if isinstance(value, str):
        return [value]
    return value


NonEmptyText = Annotated[str, Field(min_length=1)]
OneOrMore = Annotated[list[NonEmptyText], Field(min_length=1), BeforeValidator(_as_list)]
TaskName = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]


class KindSettings(Section):
    """`[kinds.<name>]`. A new kind needs `text`; a built-in one keeps whatever is left out."""

    topics: OneOrMore | None = None
    output: NonEmptyText | None = None
    id: NonEmptyText | None = None
    text: OneOrMore | None = None
    """One path is the body. Of several, the first is the title, and the others make up the body."""
    time: NonEmptyText | None = None
    by: NonEmptyText | None = None
    """What drift and reports group by."""
    tasks: Annotated[list[TaskName], BeforeValidator(_as_list)] | None = None
    enrich: NonEmptyText | None = None
    routes: list[Route] = []


class InputSettings(Section):
    """`[input.<kind>]`: where our fields stand in the user's events, as paths such as `content.blocks.0.text`."""

    fields: dict[str, str] = {}
    carry: list[Annotated[str, AfterValidator(_check_carried)]] = []
    id_from_key: bool = False
    envelope: Literal["debezium"] | None = None


class BuiltInKind(KindSettings):
    """An entry of `kinds.toml`."""

    second_names: dict[str, str] = {}


def _read_built_in_kinds() -> dict[str, BuiltInKind]:
    table = tomllib.loads(files(__package__).joinpath("kinds.toml").read_text(encoding="utf-8"))
    return {name: BuiltInKind(**entry) for name, entry in table.items()}


BUILT_IN_KINDS: Mapping[str, BuiltInKind] = _read_built_in_kinds()


@dataclass(frozen=True)
class Kind:
    """All that the settings say of one kind. `Settings.kind` makes one."""

    name: str
    topics: tuple[str, ...]
    output: str
    tasks: tuple[str, ...]
    """The tasks that run when none is named."""
    mapped_fields: Mapping[str, str] = field(default_factory=dict)
    """The path of each field that does not stand under its own name, or that the user has pinned."""
    has_title: bool = True
    more_body_paths: tuple[str, ...] = ()
    """Further texts, which are appended to the body."""
    second_names: Mapping[str, str] = field(default_factory=dict)
    """Where a text field is read from if its own path holds no text. A title that has one is optional."""
    carry: tuple[str, ...] = ()
    expects_carried: bool = True
    """Whether a carried path that no record has is worth a warning. Training carries every place of a label."""
    id_from_key: bool = False
    envelope: Literal["debezium"] | None = None
    enrich: str | None = None
    """The field under which the results are added to the original event, which is then the output."""
    routes: tuple[Route, ...] = ()
    is_optional: bool = False
    """Nothing in the settings asks for this kind, so a cluster need not have its topics."""

    @property
    def event_type(self) -> type[Event]:
        if self.mapped_fields.keys().isdisjoint(GROUPING_FIELDS):
            return event_type(self.name)
        return grouped_type(self.name)

    @property
    def time_field(self) -> str:
        """The field of an event that holds its time, if the kind has one."""
        return _field_of(self.name, "time")

    @property
    def time(self) -> str | None:
        """The path of an event's time."""
        return self.paths.get(self.time_field)

    @property
    def by(self) -> str | None:
        """The path of what drift and reports group by."""
        return self.paths.get(_field_of(self.name, "by"))

    @property
    def section(self) -> str:
        """The table of the settings in which a user would map a field."""
        if self.name in BUILT_IN_KINDS:
            return f"[input.{self.name}.fields]"
        return f"[kinds.{self.name}]"

    @property
    def paths(self) -> dict[str, str]:
        """Where each of the event's fields stands in a record. The id comes first."""
        paths = {name: self.mapped_fields.get(name, name) for name in self.event_type.__struct_fields__}
        if not self.has_title:
            del paths["title"]
        for name in GROUPING_FIELDS:
            if name not in self.mapped_fields:
                paths.pop(name, None)
        return paths

    @property
    def text_paths(self) -> list[str]:
        paths = self.paths
        title_and_body = [paths[name] for name in ("title", "body") if name in paths]
        return [*title_and_body, *self.more_body_paths]


def plural(kind_name: str) -> str:
    return kind_name.removesuffix("s") + "s"


def _field_of(kind_name: str, grouping_field: str) -> str:
    if kind_name == Article.kind:
        return _ARTICLE_FIELDS[grouping_field]
    return grouping_field


def resolve_kind(
    name: str, own_entry: KindSettings | None, input_settings: InputSettings | None, namespace: str | None = None
) -> Kind:
    """Lay the user's `[kinds.<name>]` and `[input.<name>]` over the built-in entry of that name, if there is one."""
    entry = BUILT_IN_KINDS.get(name, BuiltInKind())
    is_optional = not (entry.tasks or own_entry or input_settings)
    if own_entry:
        entry = entry.model_copy(update={name: value for name, value in own_entry if value is not None})
    if not entry.text:
        raise ValueError(f'kinds.{name} needs `text`, the paths of its text, such as ["subject", "description"]')
    input_settings = input_settings or InputSettings()

    paths = {"id": entry.id or "id"}
    body_paths = entry.text
    if len(entry.text) > 1:
        paths["title"] = entry.text[0]
        body_paths = entry.text[1:]
    paths["body"] = body_paths[0]
    moved_fields = {field_name: path for field_name, path in paths.items() if path != field_name}
    if entry.time:
        moved_fields[_field_of(name, "time")] = entry.time
    if entry.by:
        moved_fields[_field_of(name, "by")] = entry.by

    second_names = {}
    if not (own_entry and own_entry.text):
        used_paths = (paths | input_settings.fields).values()
        for field_name, second_name in entry.second_names.items():
            if field_name not in input_settings.fields and second_name not in used_paths:
                second_names[field_name] = second_name

    return Kind(
        name=name,
        topics=tuple(entry.topics or [f"{plural(name)}.raw"]),
        output=entry.output or namespaced(namespace, f"{plural(name)}.labeled"),
        tasks=tuple(entry.tasks or ()),
        mapped_fields=moved_fields | input_settings.fields,
        has_title="title" in paths or "title" in input_settings.fields,
        more_body_paths=tuple(body_paths[1:]),
        second_names=second_names,
        carry=tuple(input_settings.carry),
        id_from_key=input_settings.id_from_key,
        envelope=input_settings.envelope,
        enrich=entry.enrich,
        routes=tuple(entry.routes),
        is_optional=is_optional,
    )

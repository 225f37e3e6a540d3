"""Where the records of one kind hold the fields that we read."""

from dataclasses import dataclass
from typing import Self

from subtone_schemas.kinds import Kind, resolve_kind
from subtone_workers.core.decoding.advice import Advice, advice_for


@dataclass(frozen=True)
class RecordPaths:
    """What a file's reader must know to find a header, name its columns, or tell one record from a list of them."""

    id: str
    body: tuple[str, ...]
    """The path of the body, then those of the texts that are appended to it."""
    text: tuple[str, ...]
    """The path of the title, if the kind has one, then those of the body, then their second names."""
    quoted_text_paths: str
    """The text paths as a message lists them: "`title` or `body`"."""
    has_optional_title: bool
    all: tuple[str, ...]
    """The path of every field, also of those that are only carried."""
    claims: str | None
    advice: Advice

    @classmethod
    def of(cls, kind: Kind) -> Self:
        path_by_field = kind.paths
        return cls(
            id=path_by_field["id"],
            body=(path_by_field["body"], *kind.more_body_paths),
            text=(*kind.text_paths, *kind.second_names.values()),
            quoted_text_paths=" or ".join(f"`{path}`" for path in kind.text_paths),
            has_optional_title="title" in kind.second_names,
            all=(*path_by_field.values(), *kind.more_body_paths, *kind.second_names.values(), *kind.carry),
            claims=path_by_field.get("claims"),
            advice=advice_for(kind),
        )

    @classmethod
    def unknown(cls, text: tuple[str, ...] = ()) -> Self:
        """For a file that is read to find its paths. A table's first row of names is then its header."""
        return cls(
            id="id",
            body=("text",),
            text=text,
            quoted_text_paths="text",
            has_optional_title=False,
            all=(),
            claims=None,
            advice=advice_for(resolve_kind("text", None, None)),
        )


def first_step(path: str) -> str:
    """Return the top-level field that a path leads into: `details` for `details.description`."""
    return path.partition(".")[0]

"""Which names `enrich` may give to the field that is added to a user's events."""

import re

from subtone_schemas.kinds import Kind

_PLAIN_NAME = re.compile(r'[^."\\\x00-\x1f]+')


def check_enrich(kind: Kind) -> None:
    if kind.enrich is None:
        return
    setting = f"kinds.{kind.name}.enrich"
    if not _PLAIN_NAME.fullmatch(kind.enrich):
        raise ValueError(f"{setting} names one top-level field, so it takes no dot, quote or backslash")
    # Other paths may lead into our field, as when `by` is the label that an earlier kind's worker gave.
    outer_fields = [path.partition(".")[0] for path in (kind.paths["id"], *kind.text_paths)]
    if kind.enrich in (*outer_fields, *kind.paths.values(), *kind.second_names.values()):
        raise ValueError(f"{setting} names `{kind.enrich}`, which is one of the event's own fields")

"""Routes, which send a copy of an output to another topic by its label."""

from subtone_schemas.section import Section


class Route(Section):
    """One entry of `routes` in `[kinds.<name>]`."""

    task: str
    topic: str
    label: str | None = None
    min_score: float | None = None
    abstained: str | None = None

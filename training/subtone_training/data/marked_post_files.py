"""Reads a file of posts whose claims and premises are marked."""

from pathlib import Path

from subtone_schemas.errors import SubtoneError
from subtone_schemas.kinds import Kind
from subtone_training.data.marked_posts import MarkedPost
from subtone_training.data.sources import read_with_fields


def read_marked_posts(path: Path, kind: Kind) -> list[MarkedPost]:
    examples = []
    for post, fields in read_with_fields([path], kind, ["units"]):
        if "units" in fields:
            examples.append(MarkedPost.of(post, fields["units"]))
    if not examples:
        raise SubtoneError("no post has `units`, which mark its claims and premises; see docs/justification.md")
    return examples

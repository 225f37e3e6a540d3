"""Names a proposed kind, and writes its entry as TOML."""

import re
from collections.abc import Sequence

from subtone_schemas.errors import SubtoneError
from subtone_schemas.kinds import BUILT_IN_KINDS, plural
from subtone_schemas.manifest import NAME_PATTERN
from subtone_workers.tools.init.proposal import Proposal

_FALLBACK_NAME = "event"
_FILLER_WORDS = ("sample", "samples", "example", "examples", "export", "dump", "raw", "train", "test", "data")
_LONGEST_NAME = 40
_MOST_ALTERNATIVES = 3


def kind_name(given: str | None, file_name: str) -> str:
    """Return the given name, or else one such as `ticket` for `Tickets-sample.jsonl.gz`."""
    if given is not None:
        if not re.fullmatch(NAME_PATTERN, given):
            raise SubtoneError(f"{given!r} is no valid name for a kind: use up to 64 letters, digits, - and _")
        return given
    stem = file_name.partition(".")[0].lower()
    words = [word for word in re.findall("[a-z]+", stem) if word not in _FILLER_WORDS]
    name = "_".join(words)[:_LONGEST_NAME] or _FALLBACK_NAME
    if not name.endswith(("ss", "us", "is", "ies", "news")):
        name = name.removesuffix("s") or _FALLBACK_NAME
    if name in BUILT_IN_KINDS:
        # Under that name, the entry would change the built-in kind and run its tasks.
        return f"own_{name}"
    return name


def as_toml(name: str, proposal: Proposal) -> str:
    """The entry holds the sample's field names, and none of its values."""
    lines = [
        f"[kinds.{name}]",
        f"text = [{_listed(proposal.text)}]{_comment('other texts:', proposal.other_texts)}",
        _line("id", proposal.ids, "no field tells the events apart, so each gets a hash of its content"),
        _line("time", proposal.times, "no field holds a clear date, so drift goes by Kafka's timestamps"),
        _line("by", proposal.groups, "no field forms groups, so drift and reports take all events as one"),
        f'# topics = ["{plural(name)}.raw"]',
        '# tasks = ["NAME"]',
    ]
    return "\n".join(lines) + "\n"


def _line(key: str, paths: Sequence[str], why_none: str) -> str:
    if not paths:
        return f"# {key}: {why_none}"
    best, *others = paths
    return f"{key} = {_quoted(best)}{_comment('or', others)}"


def _comment(introduction: str, paths: Sequence[str]) -> str:
    if not paths:
        return ""
    return f"  # {introduction} {_listed(paths[:_MOST_ALTERNATIVES])}"


def _listed(paths: Sequence[str]) -> str:
    return ", ".join(map(_quoted, paths))


def _quoted(text: str) -> str:
    """Return a TOML string, which is also safe in a comment and on a terminal."""
    return '"' + "".join(map(_escaped, text)) + '"'


def _escaped(character: str) -> str:
    if character in '"\\':
        return f"\\{character}"
    if character.isprintable():
        return character
    return f"\\U{ord(character):08X}"

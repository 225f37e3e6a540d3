"""An event's text as a reader would see it, for the models that read every script."""

import re
import unicodedata
from collections.abc import Sequence

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading
from subtone_workers.core.text.batch import texts_of
from subtone_workers.core.text.html import strip_markup

# Joiners stay, as Persian, Indic scripts and emoji need them.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ufeff]")
_PLAIN_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2014", "''\"\"----")


def plain_texts(events: Sequence[Event], reading: Reading) -> list[str]:
    """Join each title and body, without markup, and in one Unicode form and typography."""
    texts = []
    for title, body in texts_of(events, reading):
        if title and body:
            texts.append(f"{_plain(title)}\n{_plain(body)}")
        else:
            texts.append(_plain(title or body or ""))
    return texts


def _plain(text: str) -> str:
    if "<" in text or "&" in text or "[" in text or "{" in text:
        text = strip_markup(text)
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).translate(_PLAIN_TYPOGRAPHY)

"""Cleans the names and titles that are shown, and tells which spellings are one name."""

import re
import unicodedata
from functools import lru_cache

from subtone_workers.core.text.forum_markup import UNAVAILABLE_VALUE, strip_forum_markup
from subtone_workers.core.text.html import strip_styles, unescape

_CACHED_NAMES = 2**14
# Joiners shape emoji and some scripts, so they go only at an end or beside ASCII.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u00ad\u034f\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\u3164\ufeff]"
    "|(?<![^\x00-\x7f])[\u200c\u200d\ufe0e\ufe0f]|[\u200c\u200d](?![^\x00-\x7f])"
)
_PLAIN_MARKS = str.maketrans("\u2018\u2019\u02bc\u2010\u2011", "'''--")
_WEB_ADDRESS = re.compile(r"(?:https?://)?(?:(?:www\d?|m|amp)\.)?([\w-]+(?:\.[\w-]+)+(?:/\S*)?)\.?", re.IGNORECASE)


def shown_title(title: str) -> str:
    """Return a title as its page shows it. Typography stays, as does a tag that is talked about, such as <div>."""
    shown = strip_forum_markup(strip_styles(unescape(title)))
    if not shown.isascii():
        shown = _INVISIBLE.sub("", shown)
    if shown == title and (title.isascii() or title.isprintable()):
        return title
    return " ".join(shown.split())


@lru_cache(maxsize=_CACHED_NAMES)
def tidy_name(name: str) -> str:
    """Return a name without entities, invisible characters or extra spaces, in one Unicode form."""
    visible = _INVISIBLE.sub("", unescape(name))
    return " ".join(unicodedata.normalize("NFKC", visible).split())


def fold_name(name: str) -> str:
    """Make spellings that differ in case, spacing, escaping, invisible characters or Unicode form equal."""
    return tidy_name(name).casefold()


@lru_cache(maxsize=_CACHED_NAMES)
def outlet_name(spelling: str) -> str:
    """As `tidy_name`, without styles or curly apostrophes, and a site's address without `https://www.`."""
    name = tidy_name(strip_styles(unescape(spelling))).translate(_PLAIN_MARKS)
    if name == UNAVAILABLE_VALUE:
        return ""
    address = _WEB_ADDRESS.fullmatch(name)
    if address:
        return address[1].rstrip("/")
    return name

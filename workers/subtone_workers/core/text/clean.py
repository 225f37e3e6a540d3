"""Folds a text to plain ASCII, so that markup, typography and Unicode forms make no difference to its words."""

import codecs
import unicodedata
from functools import lru_cache

from subtone_workers.core.text.forum_markup import UNAVAILABLE_VALUE
from subtone_workers.core.text.html import strip_markup

_FOLD_HANDLER = "subtone.fold"

_PLAIN_SPELLING = {
    **dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb", '"'),
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032", "'"),
    "\u00df": "ss",
    "\u00e6": "ae",
    "\u0153": "oe",
    "\u00f8": "o",
    "\u0142": "l",
    "\u0131": "i",
}


def clean(text: str | None) -> bytes:
    """Return the text as ASCII where it has a plain spelling; letters of other scripts stay UTF-8."""
    if not text:
        return b""
    # These are `MARKUP_OPENERS`, written out because that is quicker than a loop or a pattern.
    if "<" in text or "&" in text or "[" in text or "{" in text or text == UNAVAILABLE_VALUE:
        text = strip_markup(text)
    if not text.isascii():
        # Most news has only these outside ASCII, and replacing them is much quicker than a call for each.
        text = text.replace("\u2019", "'").replace("\u201c", '"').replace("\u201d", '"').replace("\u2014", " ")
    return text.encode("ascii", _FOLD_HANDLER)


@lru_cache(maxsize=8192)
def _fold_character(character: str) -> bytes:
    # Working on each character's full decomposition makes all four normal forms agree.
    folded = []
    for part in unicodedata.normalize("NFKD", character).lower():
        category = unicodedata.category(part)
        is_letter = category.startswith("L")
        is_accent_or_invisible = category.startswith("M") or category == "Cf"
        if part in _PLAIN_SPELLING:
            folded.append(_PLAIN_SPELLING[part])
        elif part.isascii() or is_letter:
            folded.append(part)
        elif not is_accent_or_invisible:
            folded.append(" ")
    return "".join(folded).encode()


def _fold(error: UnicodeError) -> tuple[bytes, int]:
    """Return the plain spelling of a run of characters outside ASCII, and where the encoder goes on."""
    assert isinstance(error, UnicodeEncodeError)
    run = error.object[error.start : error.end]
    if len(run) == 1:
        return _fold_character(run), error.end
    return b"".join(map(_fold_character, run)), error.end


# As a codec error handler, Python code runs only for the few characters outside ASCII.
codecs.register_error(_FOLD_HANDLER, _fold)

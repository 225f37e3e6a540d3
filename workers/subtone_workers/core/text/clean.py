"""Removes the differences that a reader would not see: markup, entities, typography and Unicode forms."""

import codecs
import html
import re
import unicodedata
from functools import lru_cache

from subtone_workers.core.text.forum_markup import UNAVAILABLE_VALUE, blank_forum_markup, strip_forum_markup

_INLINE_TAGS = "a|abbr|b|big|cite|code|del|em|font|i|ins|mark|q|s|small|span|strike|strong|sub|sup|time|tt|u|wbr"
_BLOCK_TAGS = (
    "!doctype|\\?xml|address|article|aside|audio|blockquote|body|br|button|caption|center|col|colgroup|dd|details|div|"
    "dl|dt|embed|figcaption|figure|footer|form|h[1-6]|head|header|hr|html|iframe|img|input|label|li|link|main|meta|nav|"
    "noscript|o:p|object|ol|p|picture|pre|section|source|summary|table|tbody|td|tfoot|th|thead|title|tr|ul|video"
)
# Only known tags go, because questions hold text such as `vector<int>` or `x<y`, which an HTML parser would swallow.
# Every branch stops at the next opening of its own kind, so the time is linear in the text.
_ATTRIBUTES = r"""(?:\s(?:="[^"<]*"|='[^'<]*'|[^<>])*+)?/?>"""
_MARKUP = re.compile(
    rf"<(?:/?(?:(?P<inline>{_INLINE_TAGS})|{_BLOCK_TAGS}){_ATTRIBUTES}"
    r"|(?P<hidden>script|style|svg)\b(?:[^<]++|<(?!/?(?P=hidden)))*+</(?P=hidden)\s*>"
    r"|!--(?:[^<-]++|<(?!!--)|-(?!->))*+-->)|<!\[CDATA\[|\]\]>",
    re.IGNORECASE,
)
_STYLE_TAG = re.compile(
    rf"<(?:/?(?:(?P<inline>{_INLINE_TAGS})|p|br|h[1-6]){_ATTRIBUTES})|<!\[CDATA\[|\]\]>", re.IGNORECASE
)
_SIGN_OF_HTML = re.compile(r"</|<!\[CDATA\[|\w ?<br ?/?>(?: ?[A-Z]|\w)")
_ENTITY = re.compile(r"&#?\w{1,32};", re.ASCII)
# Feeds often escape text that was already HTML.
_ESCAPING_LAYERS = 2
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


def strip_markup(text: str) -> str:
    """Return the text that a browser would show."""
    for _ in range(_ESCAPING_LAYERS):
        if "<" in text:
            text = _MARKUP.sub(_without_tag, text)
        if "&" not in text:
            break
        text, entity_count = _ENTITY.subn(_character_of, text)
        if not entity_count:
            break
    return strip_forum_markup(text)


def unescape(text: str) -> str:
    """Turn HTML entities into their characters."""
    for _ in range(_ESCAPING_LAYERS):
        if "&" in text:
            text = _ENTITY.sub(_character_of, text)
    return text


def strip_styles(text: str) -> str:
    """Remove the tags that style a line of text. A tag in a text that closes none is taken to be talked about."""
    if "<" in text and _SIGN_OF_HTML.search(text):
        return _STYLE_TAG.sub(_without_tag, text)
    return text


def blank_markup(text: str) -> str:
    """Turn tags into spaces or line ends, so that every offset stays as it was."""
    if "<" in text:
        text = _MARKUP.sub(_blanked_tag, text)
    return blank_forum_markup(text)


def _character_of(entity: re.Match[str]) -> str:
    return html.unescape(entity[0])


def _without_tag(tag: re.Match[str]) -> str:
    """An inline tag may stand inside a word, while a block separates words."""
    return "" if tag["inline"] else " "


def _blanked_tag(tag: re.Match[str]) -> str:
    blank = " " if tag["inline"] else "\n"
    return blank * len(tag[0])


def clean(text: str | None) -> bytes:
    """Return the text as ASCII where it has a plain spelling; letters of other scripts stay UTF-8."""
    if not text:
        return b""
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

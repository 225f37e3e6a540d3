"""Removes HTML tags and entities. `strip_markup` and `blank_markup` then remove forum markup too."""

import html
import re

from subtone_workers.core.text.forum_markup import blank_forum_markup, strip_forum_markup

MARKUP_OPENERS = "<&[{"
"""`strip_markup` changes no text that lacks all of these, other than `UNAVAILABLE_VALUE`.

They open a tag, an entity, a link or shortcode, and a template tag. For speed, `tokens.spell_out`, `clean.clean` and
the titles in `labeling.py` test for them inline, so a new one must be added there too. Tests hold them to that.
"""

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

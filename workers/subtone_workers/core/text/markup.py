"""Removes what a CMS or a forum leaves in a text beside HTML: Markdown links, shortcodes, BBCode and placeholders.

Brackets also hold words, as in "[sic]" and "[Serious]", so only what can be nothing but markup goes. No pattern reads
past the next opening of its own kind, or it has a bound, so the time is linear in the text.
"""

import re
from collections.abc import Callable

UNAVAILABLE_VALUE = "__debezium_unavailable_value"
"""What Debezium sends for a large column that an update did not change."""

_ADDRESS = r"(?:[a-z][a-z0-9+.-]{1,20}://|www\.|mailto:|data:|\.{0,2}/|\#|[\w-]{1,63}\.[a-z]{2})"
_TARGET = rf"""\(\s?<?(?={_ADDRESS}|\))(?:[^\s()\[\]]|\([^\s()\[\]]*+\))*+(?:\s(?:"[^"\n\[]*+"|'[^'\n\[]*+'))?\s?\)"""
_LINK_TEXT = r"(?:[^\[\]]|\[[^\[\]]*+\])*+"
_STYLES = "b|i|u|s|em|strong|color|colour|size|font|url|email|sub|sup|strike|highlight"
_BLOCKS = (
    "quote|code|list|li|ul|ol|center|left|right|indent|spoiler|table|tr|td|th|h[1-6]|caption|wp_caption|pullquote|"
    "blockquote|box|note|button|row|column|tabs?|toggle|accordion|php|html|pre|user|mention"
)
_MEDIA = "img|embed|video|audio|youtube|vimeo|tweet|twitter|instagram|media|attach|attachment|soundcloud"
_REMOVED = (
    r"(?:(?:post|comment|message|content)\ )?(?:removed|deleted)"
    r"(?:\ by\ (?:the\ )?(?:user|author|reddit|moderators?|mods?|admin)[^\[\]]{0,100})?"
)

_PICTURE = re.compile(
    rf"""!\[[^\[\]]*+\](?:\([^\s()\[\]]*+(?:\s"[^"\n\[]*+")?\)|\[[^\[\]]*+\])
    | \[(?P<media>{_MEDIA})(?:[\s=][^\[\]]*+)?\][^\s\[\]]*+\[/(?P=media)\]""",
    re.IGNORECASE | re.VERBOSE,
)
_LINK = re.compile(rf"\[(?P<text>{_LINK_TEXT})\]{_TARGET}", re.IGNORECASE)
_REFERENCE = re.compile(
    r"""^ {0,3}\[(?P<name>[^\[\]\n]{1,60})\]: {1,4}<?(?:https?://|/)\S++(?: "[^"\n]*+")?""", re.MULTILINE
)
_REFERRING_LINK = re.compile(r"\[(?P<text>[^\[\]]++)\]\[(?P<name>[^\[\]\n]{1,60})\]")
_CLOSING_TAG = re.compile(r"\[/([a-z][\w-]{0,40})\]", re.IGNORECASE)
_TAG = re.compile(r"\[(?P<closes>/)?(?P<name>[a-z][\w-]{0,40}+)(?P<rest>[\s=:/][^\[\]]*+)?\]", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""\s++[\w-]++=(?:["'\u201c\u201d&]|[\w#/])""")
_STYLE_NAME = re.compile(_STYLES)
_KNOWN_NAME = re.compile(f"{_STYLES}|{_BLOCKS}|{_MEDIA}")
_LONE_SHORTCODES = r"gallery|playlist|toc|hr|br|contact-form[\w-]*+|(?:vc|et_pb|su|wp|fusion|av)_\w++"
_LONE_SHORTCODE = re.compile(_LONE_SHORTCODES)
_NOTICES = rf"\ ?(?:{_REMOVED}|\+\d++\ chars|object\ Object)\ ?"
_NOTICE = re.compile(rf"\[{_NOTICES}\]", re.IGNORECASE)
_WORDS_IN_BRACKETS = re.compile(rf"\[(?!(?:{_NOTICES}|{_LONE_SHORTCODES})\])[^\[\]=/]*+\](?![(\[:])", re.IGNORECASE)
_TEMPLATE_TAG = re.compile(r"\{\{[<%][^{}]*+(?<=[>%])\}\}")


def has_forum_markup(text: str) -> bool:
    """Most brackets hold words. Going from one to the next is many times as quick as a search with any pattern."""
    start = text.find("[")
    while start >= 0:
        words = _WORDS_IN_BRACKETS.match(text, start)
        if words is None:
            return True
        start = text.find("[", words.end())
    return ("{" in text and "{{" in text) or text == UNAVAILABLE_VALUE


def strip_forum_markup(text: str) -> str:
    """Return the text that a reader of the page would see."""
    return _replace_markup(text, lambda markup, is_inline: "" if is_inline else " ")


def blank_forum_markup(text: str) -> str:
    """Turn markup into spaces, so that every offset stays as it was."""
    return _replace_markup(text, lambda markup, is_inline: " " * len(markup))


def _replace_markup(text: str, filler: Callable[[str, bool], str]) -> str:
    def block(match: re.Match[str]) -> str:
        return filler(match[0], False)

    def link(match: re.Match[str]) -> str:
        return filler("[", True) + match["text"] + filler(match.string[match.end("text") : match.end()], True)

    if not has_forum_markup(text):
        return text
    if text == UNAVAILABLE_VALUE:
        return filler(text, False)
    if "{" in text:
        text = _TEMPLATE_TAG.sub(block, text)
    if "[" not in text:
        return text
    # Looking for a pair of characters is much quicker than a pattern.
    has_closing_tag = "[/" in text
    if has_closing_tag or "![" in text:
        text = _PICTURE.sub(block, text)
    if "](" in text:
        text = _LINK.sub(link, text)
    if "]:" in text and (references := set(_REFERENCE.findall(text))):
        text = _REFERENCE.sub(block, text)
        text = _REFERRING_LINK.sub(lambda match: link(match) if match["name"] in references else match[0], text)
    if "[" not in text:
        return text
    closed = {name.lower() for name in _CLOSING_TAG.findall(text)} if has_closing_tag else set()

    def tag(match: re.Match[str]) -> str:
        name = match["name"].lower()
        if not _is_tag(name, match["rest"] or "", closed):
            return match[0]
        return filler(match[0], _STYLE_NAME.fullmatch(name) is not None)

    return _NOTICE.sub(block, _TAG.sub(tag, text))


def _is_tag(name: str, rest: str, closed: set[str]) -> bool:
    if name in closed or _ATTRIBUTE.match(rest):
        return True
    if rest.startswith("="):
        return len(name) > 1 and _KNOWN_NAME.fullmatch(name) is not None
    return rest == " /" or (not rest and _LONE_SHORTCODE.fullmatch(name) is not None)

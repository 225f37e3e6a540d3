"""Removes what a CMS or a forum leaves in a text beside HTML: Markdown links, shortcodes, BBCode and placeholders.

Brackets also hold words, as in "[sic]" and "[Serious]", so only what can be nothing but markup goes. No pattern reads
past the next opening of its own kind, or it has a bound, so the time is linear in the text.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

UNAVAILABLE_VALUE = "__debezium_unavailable_value"
"""What Debezium sends for a large column that an update did not change."""

# Markdown
_ADDRESS = r"(?:[a-z][a-z0-9+.-]{1,20}://|www\.|mailto:|data:|\.{0,2}/|\#|[\w-]{1,63}\.[a-z]{2})"
_TARGET = rf"""\(\s?<?(?={_ADDRESS}|\))(?:[^\s()\[\]]|\([^\s()\[\]]*+\))*+(?:\s(?:"[^"\n\[]*+"|'[^'\n\[]*+'))?\s?\)"""
_LINK_TEXT = r"(?:[^\[\]]|\[[^\[\]]*+\])*+"
# The names of BBCode tags and shortcodes
_STYLES = "b|i|u|s|em|strong|color|colour|size|font|url|email|sub|sup|strike|highlight"
_BLOCKS = (
    "quote|code|list|li|ul|ol|center|left|right|indent|spoiler|table|tr|td|th|h[1-6]|caption|wp_caption|pullquote|"
    "blockquote|box|note|button|row|column|tabs?|toggle|accordion|php|html|pre|user|mention"
)
_MEDIA = "img|embed|video|audio|youtube|vimeo|tweet|twitter|instagram|media|attach|attachment|soundcloud"
# What a forum shows in place of a text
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

_Filler = Callable[[str], str]
"""Gives what takes the place of a piece of markup."""


def _has_forum_markup(text: str) -> bool:
    # Most brackets hold words. Going from one to the next is many times as quick as a search with any pattern.
    start = text.find("[")
    while start >= 0:
        words = _WORDS_IN_BRACKETS.match(text, start)
        if words is None:
            return True
        start = text.find("[", words.end())
    return ("{" in text and "{{" in text) or text == UNAVAILABLE_VALUE


def strip_forum_markup(text: str) -> str:
    """Return the text that a reader of the page would see."""
    if not _has_forum_markup(text):
        return text
    return _STRIPPER.replace(text)


def blank_forum_markup(text: str) -> str:
    """Turn markup into spaces, so that every offset stays as it was."""
    if not _has_forum_markup(text):
        return text
    return _BLANKER.replace(text)


@dataclass(frozen=True)
class _Replacer:
    """Replaces markup. Inline markup may stand inside a word, while a block separates words."""

    inline_filler: _Filler
    block_filler: _Filler

    def replace(self, text: str) -> str:
        if text == UNAVAILABLE_VALUE:
            return self.block_filler(text)
        # Looking for a character or two is much quicker than a pattern, so each step is guarded by such a look.
        if "{" in text:
            text = _TEMPLATE_TAG.sub(self._block, text)
        if "[" not in text:
            return text
        has_closing_tag = "[/" in text
        if has_closing_tag or "![" in text:
            text = _PICTURE.sub(self._block, text)
        if "](" in text:
            text = _LINK.sub(self._link, text)
        if "]:" in text:
            text = self._replace_references(text)
        if "[" not in text:
            return text
        closed_names: set[str] = set()
        if has_closing_tag:
            closed_names = {name.lower() for name in _CLOSING_TAG.findall(text)}
        text = _TAG.sub(lambda tag: self._tag(tag, closed_names), text)
        return _NOTICE.sub(self._block, text)

    def _replace_references(self, text: str) -> str:
        """Replace Markdown's `[name]: address` lines, and the brackets of each `[text][name]` that refers to one."""
        defined_names = set(_REFERENCE.findall(text))
        if not defined_names:
            return text

        def replace_if_defined(link: re.Match[str]) -> str:
            if link["name"] in defined_names:
                return self._link(link)
            return link[0]

        text = _REFERENCE.sub(self._block, text)
        return _REFERRING_LINK.sub(replace_if_defined, text)

    def _block(self, markup: re.Match[str]) -> str:
        return self.block_filler(markup[0])

    def _link(self, link: re.Match[str]) -> str:
        after_text = link.string[link.end("text") : link.end()]
        return self.inline_filler("[") + link["text"] + self.inline_filler(after_text)

    def _tag(self, tag: re.Match[str], closed_names: set[str]) -> str:
        name = tag["name"].lower()
        if not _is_tag(name, tag["rest"] or "", closed_names):
            return tag[0]
        if _STYLE_NAME.fullmatch(name):
            return self.inline_filler(tag[0])
        return self.block_filler(tag[0])


def _is_tag(name: str, rest: str, closed_names: set[str]) -> bool:
    """Tell a tag from words in brackets. `rest` is what follows the name inside them."""
    if name in closed_names or _ATTRIBUTE.match(rest):
        return True
    if rest.startswith("="):
        return len(name) > 1 and _KNOWN_NAME.fullmatch(name) is not None
    if rest:
        return rest == " /"
    return _LONE_SHORTCODE.fullmatch(name) is not None


def _spaces(markup: str) -> str:
    return " " * len(markup)


_STRIPPER = _Replacer(inline_filler=lambda _: "", block_filler=lambda _: " ")
_BLANKER = _Replacer(inline_filler=_spaces, block_filler=_spaces)

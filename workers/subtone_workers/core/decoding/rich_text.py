"""Reads the text out of what a CMS, an editor or a serializer wraps it in."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

# A wrapper may hold one text in several of these forms. The first that has any is read.
_TEXT_FORM_KEYS = (
    "rendered", "plain_text", "plainText", "plaintext", "text", "plain", "html", "innerHTML", "processed", "value",
    "markdown", "raw", "string", "insert", "#text", "$t", "_", "__cdata", "#cdata-section", "code",
)  # fmt: skip
_HEADING_KEYS = ("heading", "title")
_CHILD_KEYS = (
    "children", "content", "blocks", "innerBlocks", "paragraphs", "sections", "nodes", "ops", "spans", "rich_text",
    "items", "root", "document", "json", "data", "body", "array",
)  # fmt: skip
_TYPE_KEYS = ("type", "_type", "nodeType", "blockName")
# What goes with a text, and is no part of it.
_METADATA_KEYS = (
    "alt", "alt_text", "altText", "annotations", "attrs", "attributes", "caption", "class", "className", "credit",
    "entityMap", "excerpt", "href", "image", "innerContent", "markDefs", "marks", "safe_summary", "safe_value", "src",
    "style", "summary", "url",
)  # fmt: skip
TEXT_KEYS = frozenset((*_TEXT_FORM_KEYS, *_CHILD_KEYS))
_KNOWN_KEYS = frozenset((*TEXT_KEYS, *_HEADING_KEYS, *_TYPE_KEYS, *_METADATA_KEYS))
_MEDIA = re.compile(r"image|img|photo|video|audio|embed|gallery|asset", re.IGNORECASE)
_LINE_BREAK = re.compile(r"br|break|(?:hard|soft|line)[_-]?break", re.IGNORECASE)
_HOLDS_BLOCKS = re.compile(r"doc|document|root|article|body|section|div|[uo]l|tr|.*(?:list|table|row)", re.IGNORECASE)
_RUN_KEYS = ("children", "ops", "spans", "rich_text")
_LANGUAGE = re.compile(r"(?!id$)[a-z]{2}(?:[-_][A-Za-z]{2,4})?|eng|und")
_ENGLISH = re.compile(r"eng?(?:[-_][A-Za-z]{2})?")
_LONGEST_CODE = 12
_LONGEST_TYPE = 40
_COMPARED_CHARACTERS = 40


class UnreadTextError(Exception):
    """A value holds text in a shape that we do not know."""


def is_prose(value: Any) -> bool:
    """Tell words from a code, an id or an address."""
    if not isinstance(value, str | bytes) or len(value) <= _LONGEST_CODE:
        return False
    if isinstance(value, bytes):
        return True
    return " " in value.strip() or not value.isascii()


def is_language_map(keys: Iterable[Any]) -> bool:
    """Tell whether all keys are language codes, as in `{"en": "...", "de": "..."}`."""
    return all(_LANGUAGE.fullmatch(str(key)) for key in keys)


def strings_in(value: Any) -> Iterator[str | bytes]:
    """Yield every string in a value, however deep."""
    if isinstance(value, str | bytes):
        yield value
    elif isinstance(value, Mapping):
        for item in value.values():
            yield from strings_in(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from strings_in(item)


def unwrap_text(value: Any) -> str:
    """Return all the text, or raise `UnreadTextError`. Bytes that are not UTF-8 raise `UnicodeDecodeError`."""
    text = _text_of(value)
    if text:
        return text
    is_unknown_wrapper = isinstance(value, Mapping) and _KNOWN_KEYS.isdisjoint(value)
    if is_unknown_wrapper and any(len(string) > _LONGEST_CODE for string in strings_in(value)):
        raise UnreadTextError
    return ""


def _text_of(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes | bytearray | memoryview):
        return str(value, "utf-8-sig")
    if isinstance(value, Mapping):
        return _text_of_node(value)
    if isinstance(value, list | tuple):
        return "\n".join(filter(None, map(_text_of, value)))
    # Data frames hold their lists as NumPy arrays.
    if getattr(value, "ndim", 0):
        return _text_of(value.tolist())
    return ""


def _text_of_node(node: Mapping[str, Any]) -> str:
    node_type = _type_of(node)
    if _LINE_BREAK.fullmatch(node_type):
        return "\n"
    is_node_js_bytes = node_type == "Buffer"
    if is_node_js_bytes:
        raise UnreadTextError
    if node and is_language_map(node):
        return _text_in_english(node)
    if _MEDIA.search(node_type) and "text" not in node:
        return ""

    child_keys = _child_keys_of(node, node_type)
    unknown_values = [value for key, value in node.items() if key not in _KNOWN_KEYS and key not in child_keys]
    if any(map(is_prose, strings_in(unknown_values))):
        raise UnreadTextError

    parts = []
    # A link's title is a tooltip.
    is_link = "url" in node or "href" in node
    if not is_link:
        for key in _HEADING_KEYS:
            parts.append(_text_of(node.get(key)))

    own_text = _own_text(node)
    parts.append(own_text)
    for key in child_keys:
        child_text = _text_of_children(node[key], key, node_type)
        # Some editors store the plain text beside the blocks.
        is_repeated = own_text and child_text.strip()[:_COMPARED_CHARACTERS] in own_text
        if not is_repeated:
            parts.append(child_text)
    return "\n".join(filter(None, parts))


def _type_of(node: Mapping[str, Any]) -> str:
    for key in _TYPE_KEYS:
        node_type = node.get(key)
        if isinstance(node_type, str):
            return node_type[:_LONGEST_TYPE]
    return ""


def _child_keys_of(node: Mapping[str, Any], node_type: str) -> list[str]:
    child_keys = [key for key in _CHILD_KEYS if key in node]
    # Notion keeps a block's content under the name of its type.
    if node_type in node and node_type not in TEXT_KEYS:
        child_keys.append(node_type)
    return child_keys


def _own_text(node: Mapping[str, Any]) -> str:
    for key in _TEXT_FORM_KEYS:
        if key not in node:
            continue
        text = _text_of(node[key])
        if text:
            return text
    return ""


def _text_of_children(children: Any, key: str, parent_type: str) -> str:
    """Join a paragraph's runs with nothing between them, since a style may change inside a word."""
    if _may_hold_runs(key, parent_type) and isinstance(children, list | tuple) and any(map(_is_run, children)):
        return "".join(map(_text_of, children))
    return _text_of(children)


def _may_hold_runs(key: str, parent_type: str) -> bool:
    if parent_type:
        return not _HOLDS_BLOCKS.fullmatch(parent_type)
    return key in _RUN_KEYS


def _is_run(node: Any) -> bool:
    """Tell a stretch of text in one style from a block."""
    if not isinstance(node, Mapping):
        return False
    node_types = [node[key] for key in _TYPE_KEYS if key in node]
    if node_types:
        return "text" in node_types or "span" in node_types
    return "text" in node or "insert" in node


def _text_in_english(value_by_language: Mapping[str, Any]) -> str:
    """Return the English text, or the only one."""
    text_by_language = {}
    for language, value in value_by_language.items():
        text = _text_of(value)
        if text:
            text_by_language[str(language)] = text
    if not text_by_language:
        return ""

    for language in sorted(text_by_language):
        if len(text_by_language) == 1 or _ENGLISH.fullmatch(language):
            return text_by_language[language]
    raise UnreadTextError

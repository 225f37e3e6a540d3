"""Reads the text out of what a CMS, an editor or a serializer wraps it in."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

# A wrapper may hold one text in several of these forms. The first that has any is read.
_FORMS = (
    "rendered", "plain_text", "plainText", "plaintext", "text", "plain", "html", "innerHTML", "processed", "value",
    "markdown", "raw", "string", "insert", "#text", "$t", "_", "__cdata", "#cdata-section", "code",
)  # fmt: skip
_HEADINGS = ("heading", "title")
_CHILDREN = (
    "children", "content", "blocks", "innerBlocks", "paragraphs", "sections", "nodes", "ops", "spans", "rich_text",
    "items", "root", "document", "json", "data", "body", "array",
)  # fmt: skip
_TYPES = ("type", "_type", "nodeType", "blockName")
# What goes with a text, and is no part of it.
_ASIDES = (
    "alt", "alt_text", "altText", "annotations", "attrs", "attributes", "caption", "class", "className", "credit",
    "entityMap", "excerpt", "href", "image", "innerContent", "markDefs", "marks", "safe_summary", "safe_value", "src",
    "style", "summary", "url",
)  # fmt: skip
TEXT_KEYS = frozenset((*_FORMS, *_CHILDREN))
_KNOWN_KEYS = frozenset((*TEXT_KEYS, *_HEADINGS, *_TYPES, *_ASIDES))
_MEDIA = re.compile(r"image|img|photo|video|audio|embed|gallery|asset", re.IGNORECASE)
_LINE_BREAK = re.compile(r"br|break|(?:hard|soft|line)[_-]?break", re.IGNORECASE)
_HOLDS_BLOCKS = re.compile(r"doc|document|root|article|body|section|div|[uo]l|tr|.*(?:list|table|row)", re.IGNORECASE)
_RUNS_OF_TEXT = ("children", "ops", "spans", "rich_text")
_LANGUAGE = re.compile(r"(?!id$)[a-z]{2}(?:[-_][A-Za-z]{2,4})?|eng|und")
_ENGLISH = re.compile(r"eng?(?:[-_][A-Za-z]{2})?")
_LONGEST_CODE = 12


class UnreadTextError(Exception):
    """A value holds text in a shape that we do not know."""


def is_prose(value: Any) -> bool:
    """Tell words from a code, an id or an address."""
    if isinstance(value, bytes):
        return len(value) > _LONGEST_CODE
    return isinstance(value, str) and len(value) > _LONGEST_CODE and (" " in value.strip() or not value.isascii())


def is_language_map(keys: Iterable[Any]) -> bool:
    return all(_LANGUAGE.fullmatch(str(key)) for key in keys)


def strings_in(value: Any) -> Iterator[str | bytes]:
    if isinstance(value, str | bytes):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from strings_in(item)


def unwrap_text(value: Any) -> str:
    """Return all the text, or raise `UnreadTextError`. Bytes that are not UTF-8 raise `UnicodeDecodeError`."""
    text = _text_of(value)
    is_unknown = isinstance(value, Mapping) and _KNOWN_KEYS.isdisjoint(value)
    if not text and is_unknown and any(len(each) > _LONGEST_CODE for each in strings_in(value)):
        raise UnreadTextError
    return text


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
    return _text_of(value.tolist()) if getattr(value, "ndim", 0) else ""


def _text_of_node(node: Mapping[str, Any]) -> str:
    node_type = next((node[key] for key in _TYPES if isinstance(node.get(key), str)), "")[:40]
    if _LINE_BREAK.fullmatch(node_type):
        return "\n"
    if node_type == "Buffer":
        raise UnreadTextError
    if node and is_language_map(node):
        return _in_english(node)
    # Notion keeps a block's content under the name of its type.
    child_keys = [key for key in dict.fromkeys((*_CHILDREN, node_type)) if key in node and key not in _FORMS]
    is_media = _MEDIA.search(node_type) is not None
    if is_media and "text" not in node:
        return ""
    others = [value for key, value in node.items() if key not in _KNOWN_KEYS and key not in child_keys]
    if any(map(is_prose, strings_in(others))):
        raise UnreadTextError
    own = next(filter(None, (_text_of(node.get(key)) for key in _FORMS)), "")
    parts = [own]
    for key in child_keys:
        children = _text_of_children(node[key], key, node_type)
        # Some editors store the plain text beside the blocks.
        if children.strip()[:40] not in own or not own:
            parts.append(children)
    # A link's title is a tooltip.
    if "url" not in node and "href" not in node:
        parts[:0] = [_text_of(node.get(key)) for key in _HEADINGS]
    return "\n".join(filter(None, parts))


def _text_of_children(children: Any, key: str, parent_type: str) -> str:
    """Join a paragraph's runs with nothing between them, since a style may change inside a word."""
    may_hold_runs = not _HOLDS_BLOCKS.fullmatch(parent_type) if parent_type else key in _RUNS_OF_TEXT
    if may_hold_runs and isinstance(children, list | tuple) and any(map(_is_run, children)):
        return "".join(map(_text_of, children))
    return _text_of(children)


def _is_run(node: Any) -> bool:
    if not isinstance(node, Mapping):
        return False
    if any(key in node for key in _TYPES):
        return any(node.get(key) in ("text", "span") for key in _TYPES)
    return "text" in node or "insert" in node


def _in_english(by_language: Mapping[str, Any]) -> str:
    texts = {str(language): text for language, value in by_language.items() if (text := _text_of(value))}
    for language in sorted(texts):
        if len(texts) == 1 or _ENGLISH.fullmatch(language):
            return texts[language]
    if texts:
        raise UnreadTextError
    return ""

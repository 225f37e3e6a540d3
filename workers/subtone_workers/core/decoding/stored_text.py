"""Reads a body that a database or an export stored in another form: as JSON in a string, in hex or in base64."""

import base64
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from subtone_workers.core.decoding.rich_text import UnreadTextError, is_prose, unwrap_text
from subtone_workers.core.text.forum_markup import UNAVAILABLE_VALUE

_JSON_START = re.compile(r'(?:\[\s*)?\{\s*"')
_BYTEA = re.compile(r"\\x([0-9a-fA-F]{10,})")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{24,}={0,2}")
# MIME and PostgreSQL break base64 into lines of 76 characters, and PEM into 64.
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/]{60,76}\r?\n")
_LONGEST_TOKEN = 200
"""A shorter run of base64 that holds no text may be a hash, a key or a path."""
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_SOLE_WRAPPERS = frozenset(("rendered", "html", "markdown", "string"))
_TREE_TYPES = ("doc", "document", "root", "paragraph", "heading", "block")


def may_be_stored(body: str) -> bool:
    """Rule out nearly all plain text at a glance."""
    if body[:1] in "{[":
        return bool(_JSON_START.match(body))
    return " " not in body and bool(_BYTEA.match(body) or _BASE64.match(body))


def read_stored(body: str, *, may_quote_json: bool) -> str:
    """Return the text in a stored form, and any other body as it is. May raise `UnreadTextError`.

    With `may_quote_json`, as in a question about code, JSON stays as it is unless an editor wrote it.
    """
    if not may_be_stored(body):
        return body
    if _JSON_START.match(body):
        return _from_json(body, may_quote_json)
    bytea = _BYTEA.fullmatch(body.rstrip())
    if bytea:
        return _from_hex(bytea[1])
    return _from_base64(body)


def _from_json(body: str, may_quote_json: bool) -> str:
    try:
        value = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return body
    nodes = value if isinstance(value, list) else [value]
    if any(map(_is_from_an_editor, nodes)):
        return unwrap_text(value)
    if may_quote_json:
        return body
    text = unwrap_text(value)
    if is_prose(text):
        return text
    return body


def _is_from_an_editor(node: Any) -> bool:
    """Tell an editor's tree or a CMS's wrapper from the JSON that someone may ask about."""
    if not isinstance(node, Mapping):
        return False
    if len(node) == 1 and node.keys() <= _SOLE_WRAPPERS:
        return all(isinstance(text, str) for text in node.values())

    is_wordpress = node.keys() >= {"rendered", "protected"}
    is_drupal = node.keys() >= {"value", "format", "summary"}
    is_typed = any(node.get(key) in _TREE_TYPES for key in ("type", "_type", "nodeType"))
    is_tree = is_typed and isinstance(node.get("content", node.get("children")), list)
    is_draft_or_editor_js = "blocks" in node and ("entityMap" in node or "time" in node)
    is_quill = node.keys() == {"ops"} and _has_item_with(node["ops"], "insert")
    is_slate = _has_item_with(node.get("children"), "text")
    is_lexical = node.keys() == {"root"} and _has_item_with([node["root"]], "children")
    return is_wordpress or is_drupal or is_tree or is_draft_or_editor_js or is_quill or is_slate or is_lexical


def _has_item_with(items: Any, key: str) -> bool:
    return isinstance(items, list) and any(isinstance(item, Mapping) and key in item for item in items)


def _from_hex(digits: str) -> str:
    if len(digits) % 2:
        raise UnreadTextError
    text = _as_text(bytes.fromhex(digits))
    if text is None:
        raise UnreadTextError
    return text


def _from_base64(body: str) -> str:
    encoded = body.rstrip()
    if _BASE64_LINE.match(body):
        encoded = "".join(body.split())
    # Base64 of any length has both cases, which a long number, a hash or a held key does not.
    has_one_case = encoded in (encoded.lower(), encoded.upper())
    if has_one_case or not _BASE64.fullmatch(encoded):
        return body

    try:
        # The padding may be missing, and too much of it is ignored.
        text = _as_text(base64.urlsafe_b64decode(f"{encoded}=="))
    except ValueError:
        text = None
    if text and (is_prose(text) or text == UNAVAILABLE_VALUE):
        return text
    if len(encoded) > _LONGEST_TOKEN:
        raise UnreadTextError
    return body


def _as_text(content: bytes) -> str | None:
    """Decode bytes, or return None if they are binary."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None
    if _CONTROL.search(text):
        return None
    return text

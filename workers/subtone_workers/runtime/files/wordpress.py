"""Reads the columns of WordPress's table of posts as our fields."""

from collections.abc import Sequence

from subtone_workers.core.decoding.aliases import LONGEST_NAME, column_key
from subtone_workers.core.decoding.paths import RecordPaths

_OUR_TEXT_COLUMNS = frozenset(("title", "body"))
_WORDPRESS_TEXT_COLUMNS = frozenset(("posttitle", "postcontent"))
# The earlier column wins: `post_date` is in the site's own zone.
_FIELD_BY_COLUMN = {
    "posttitle": "title",
    "postcontent": "body",
    "postdategmt": "published_at",
    "postdate": "published_at",
}


def rename_wordpress_columns(header: Sequence[str], paths: RecordPaths) -> list[str]:
    """Rename the columns of a WordPress export, unless the settings or other columns say where the text is."""
    names = list(header)
    keys = [column_key(name[:LONGEST_NAME]) for name in header]
    is_wordpress = _WORDPRESS_TEXT_COLUMNS.issubset(keys) and _OUR_TEXT_COLUMNS.isdisjoint(keys)
    is_text_mapped = not _OUR_TEXT_COLUMNS.issubset(paths.all)
    if not is_wordpress or is_text_mapped:
        return names

    used_keys = set(map(column_key, paths.all))
    for column, field in _FIELD_BY_COLUMN.items():
        is_column_unused = column in keys and column not in used_keys
        is_field_missing = field in paths.all and column_key(field) not in keys
        if is_column_unused and is_field_missing:
            index = keys.index(column)
            names[index] = field
            keys[index] = column_key(field)
    return names

"""Reads the columns of WordPress's table of posts as our fields."""

from collections.abc import Sequence

from subtone_workers.core.decoding.strays import column_key

# The earlier column wins: `post_date` is in the site's own zone.
_FIELD_BY_COLUMN = {
    "posttitle": "title",
    "postcontent": "body",
    "postdategmt": "published_at",
    "postdate": "published_at",
}


def with_our_names(header: Sequence[str], paths: Sequence[str]) -> list[str]:
    """Rename the columns of a WordPress export, unless the settings or other columns say where the text is."""
    names = list(header)
    keys = [column_key(name[:80]) for name in header]
    is_wordpress = {"posttitle", "postcontent"}.issubset(keys) and {"title", "body"}.isdisjoint(keys)
    if not is_wordpress or not {"title", "body"}.issubset(paths):
        return names
    used = set(map(column_key, paths))
    for column, field in _FIELD_BY_COLUMN.items():
        if column in keys and column not in used and field in paths and column_key(field) not in keys:
            place = keys.index(column)
            names[place], keys[place] = field, column_key(field)
    return names

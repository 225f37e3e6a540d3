"""Gives the spellings of an outlet one name."""

from collections.abc import Mapping

from subtone_workers.core.drift.grouping import ARTICLES, Grouping
from subtone_workers.core.text.names import outlet_name, tidy_name

_LONGEST_NAME = 200


class OutletNames:
    """Folds an outlet's spellings as `outlet_name` does and by case, and then by the user's aliases."""

    def __init__(self, aliases: Mapping[str, str], grouping: Grouping = ARTICLES) -> None:
        # Another kind's group is no site, even if it looks like `m.payments.v2`.
        self._tidy = outlet_name if grouping.is_of_articles else tidy_name
        self._aliases: dict[str, str] = {}
        # Other spellings of an alias's target are shown as the user wrote it.
        for name in aliases.values():
            self._add_alias(name, name)
        for spelling, name in aliases.items():
            self._add_alias(spelling, name)

    def name(self, spelling: str | None) -> str:
        """Return the name to show, which is empty for no outlet. Its `casefold` tells outlets apart."""
        name = self._tidy((spelling or "")[:_LONGEST_NAME])
        return self._aliases.get(name.casefold(), name)

    def _add_alias(self, spelling: str, name: str) -> None:
        self._aliases[self._tidy(spelling).casefold()] = tidy_name(name)

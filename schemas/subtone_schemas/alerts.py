"""The alert that Subtone publishes when an outlet's scores drift."""

from typing import Literal

import msgspec

ALERT_SCHEMA = 1


class DriftAlert(msgspec.Struct, kw_only=True):
    """The mean score of `label` moved from `before` to `after`, which is `size` standard deviations.

    `onset` and `at` are publication times: when the shift most likely began, and when the test fired. A repeat of an
    alert has the same `id`. An alert on another `kind` than articles has the value of its `by` field as `outlet`.
    """

    schema: int = ALERT_SCHEMA
    id: str
    outlet: str
    task: str
    label: str
    model: str
    at: str
    onset: str
    direction: Literal["up", "down"]
    size: float
    before: float
    after: float
    examples: list[str]
    kind: str | msgspec.UnsetType = msgspec.UNSET
    by: str | msgspec.UnsetType = msgspec.UNSET

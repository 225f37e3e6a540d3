"""Turns a missing optional library into advice."""

from collections.abc import Iterator
from contextlib import contextmanager

from subtone_schemas.errors import SubtoneError


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f'this needs {error.name}: in Subtone\'s folder, run pip install ".[{extra}]"'
        raise SubtoneError(advice) from None

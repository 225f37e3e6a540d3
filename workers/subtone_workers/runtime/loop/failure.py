"""Ends a process that cannot go on. What it had not committed is read again by the next one."""

import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from aiokafka.errors import KafkaError

from subtone_schemas.errors import SubtoneError

log = logging.getLogger(__name__)


def fail(error: BaseException) -> NoReturn:
    if isinstance(error, SubtoneError):
        log.error("Stopping: %s", error)
    elif isinstance(error, KafkaError):
        log.error("Stopping: %s. `subtone doctor` can tell why Kafka refused or did not answer.", error)
    else:
        # An unknown error's message may quote a user's text.
        log.error("Stopping on %s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    logging.shutdown()
    # Unwinding would wait for deliveries that may never come.
    os._exit(1)


def start_again(reason: str) -> NoReturn:
    log.warning("%s; starting again", reason)
    logging.shutdown()
    os.execv(sys.executable, sys.orig_argv)


def is_passing(error: TimeoutError | KafkaError) -> bool:
    return isinstance(error, TimeoutError) or bool(error.retriable)


@contextmanager
def failing_on_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        fail(error)

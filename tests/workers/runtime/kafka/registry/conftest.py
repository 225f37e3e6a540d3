import pytest

from subtone_schemas.settings import Settings
from subtone_workers.core.records.framing import values_of
from subtone_workers.core.records.record import Record
from subtone_workers.runtime.kafka.decoders import registry_reader
from tests.support.registry import mock_registry


@pytest.fixture
def registry():
    with mock_registry() as registry:
        yield registry


@pytest.fixture
def read(registry):
    """Return a function from a value on the topic `tickets` to its content or its error."""
    readers = {}

    def read_value(value, headers=(), path=""):
        if path not in readers:
            readers[path] = registry_reader(Settings(registry={"url": registry.url + path}))
        (content,) = values_of([Record("tickets", 0, 0, 0, None, value, headers)], readers[path])
        return content

    return read_value

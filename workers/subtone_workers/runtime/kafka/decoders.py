"""Builds the decoder for a kind's Kafka records, with the schema registry if the settings name one."""

from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.decoding.framing import Unframe
from subtone_workers.core.extras import needing_extra


def decoder_for(kind: Kind, settings: Settings) -> EventDecoder:
    return EventDecoder(kind, registry_reader(settings))


def registry_reader(settings: Settings) -> Unframe | None:
    if not settings.registry.url:
        return None
    with needing_extra("registry"):
        from subtone_workers.runtime.kafka.registry.reader import RegistryReader
    return RegistryReader(settings.registry)

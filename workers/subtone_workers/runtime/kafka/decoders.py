"""Builds the decoder for a kind's Kafka records, with the schema registry if the settings name one."""

from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.extras import needing_extra


def decoder_for(kind: Kind, settings: Settings) -> EventDecoder:
    if not settings.registry.url:
        return EventDecoder(kind)
    with needing_extra("registry"):
        from subtone_workers.runtime.kafka.schema_registry import RegistryReader
    return EventDecoder(kind, RegistryReader(settings.registry))

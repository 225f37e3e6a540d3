"""Builds the decoder that a user's settings describe."""

from subtone_schemas.events import Kind
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.extras import needing_extra


def decoder_for(kind: Kind, settings: Settings) -> EventDecoder:
    if not settings.registry.url:
        return EventDecoder(kind, settings.input.get(kind))
    with needing_extra("registry"):
        from subtone_workers.runtime.kafka.schema_registry import RegistryReader
    return EventDecoder(kind, settings.input.get(kind), RegistryReader(settings.registry))

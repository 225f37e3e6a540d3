"""Builds the decoder that a user's settings describe."""

from subtone_schemas.events import Kind
from subtone_schemas.settings import Settings
from subtone_workers.extras import needing_extra
from subtone_workers.inputs.decoder import EventDecoder


def decoder_for(kind: Kind, settings: Settings) -> EventDecoder:
    if not settings.registry.url:
        return EventDecoder(kind, settings.input.get(kind))
    with needing_extra("registry"):
        from subtone_workers.inputs.registry import RegistryReader
    return EventDecoder(kind, settings.input.get(kind), RegistryReader(settings.registry))

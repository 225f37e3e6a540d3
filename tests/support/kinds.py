from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.decoder import EventDecoder


def kind_named(name, **input_settings):
    return Settings(input={name: input_settings}).kind(name)


def decoder_of(name, unframe=None, **input_settings):
    return EventDecoder(kind_named(name, **input_settings), unframe)

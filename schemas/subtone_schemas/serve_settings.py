"""The settings of `subtone serve`."""

from subtone_schemas.section import Section


class ServeSettings(Section):
    """`[serve]`."""

    host: str = "127.0.0.1"

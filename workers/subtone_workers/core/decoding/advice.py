"""What messages tell a user to change in the settings, which differs from kind to kind."""

from dataclasses import dataclass

from subtone_schemas.kinds import BUILT_IN_KINDS, Kind


@dataclass(frozen=True)
class Advice:
    """The end of each message that points to a setting."""

    no_text: str
    unread_text: str
    no_text_column: str
    id_from_key: str


def advice_for(kind: Kind) -> Advice:
    is_built_in = kind.name in BUILT_IN_KINDS
    if is_built_in and kind.has_title and not kind.second_names:
        # Such a kind's keys are the names of its fields, which the message has already given.
        return Advice(
            no_text=f"map other fields under {kind.section}",
            unread_text=f"map the path to it under {kind.section}",
            no_text_column="map it in subtone.toml",
            id_from_key="set id_from_key = true",
        )

    key = "body" if is_built_in else "text"
    set_text_key = f"set `{key}` under {kind.section}"
    return Advice(
        no_text=f"{set_text_key} to the path of the text",
        unread_text=f"{set_text_key} to the path of the text",
        no_text_column=f"{set_text_key} to its name",
        id_from_key=f"set id_from_key = true under [input.{kind.name}]",
    )

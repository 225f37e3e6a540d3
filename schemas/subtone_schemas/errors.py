"""Errors, named for what the caller should do next."""


class SubtoneError(Exception):
    """A problem that the user can fix. The message says how, and needs no traceback."""


class BadRecordError(SubtoneError):
    """This record can never be processed: set it aside and go on. The message holds none of its text."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason

    def __reduce__(self) -> tuple[object, ...]:
        # The default would call the class with the message alone, and break the process pool that it came from.
        return type(self), (self.reason, str(self))


class Deletion(BadRecordError):  # noqa: N818
    """A change-capture record that deletes a row: treat it as a tombstone. `id` is empty if it names no row."""

    def __init__(self, record_id: str) -> None:
        super().__init__("deletion", "the record is a deletion, and holds nothing to label")
        self.id = record_id

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.id,)


class SettingsMismatchError(SubtoneError):
    """A model is sound, and the settings do not fit it: mend the settings, and take no other model in its place."""


class TryAgainError(SubtoneError):
    """A service is away. The same input should work later, so it must not be set aside."""

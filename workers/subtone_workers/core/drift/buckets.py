"""Buckets of publication time, and the watermark that closes them. All times are in seconds."""

from subtone_schemas.command_settings import DriftSettings

_HOUR = 3600


def bucket_seconds(settings: DriftSettings) -> int:
    return _HOUR * settings.bucket_hours


def bucket_end(time: int, settings: DriftSettings) -> int:
    """Return the start of the bucket after the one that holds this time."""
    length = bucket_seconds(settings)
    return (time // length + 1) * length


def watermark(newest: int, settings: DriftSettings) -> int:
    """Return the start of the first bucket that an article of this time leaves open."""
    length = _HOUR * settings.bucket_hours
    return (newest - _HOUR * settings.lateness_hours) // length * length

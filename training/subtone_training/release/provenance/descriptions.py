"""Keeps the labels' descriptions in a bundle, so that a rebuild has them without `--labels`."""

from collections.abc import Mapping

import msgspec

from subtone_workers.core.bundle import Bundle

_DESCRIPTIONS = "descriptions.json"


def descriptions_files(descriptions: Mapping[str, str]) -> dict[str, bytes]:
    if not descriptions:
        return {}
    return {_DESCRIPTIONS: msgspec.json.encode(dict(descriptions))}


def descriptions_in(bundle: Bundle) -> dict[str, str]:
    return msgspec.json.decode(bundle.files.get(_DESCRIPTIONS, b"{}"), type=dict[str, str])

"""Tells a model's folder that is missing from a name on the Hugging Face hub."""

from pathlib import Path

from subtone_schemas.errors import SubtoneError


def check_model_folder(name: str) -> None:
    """Raise if the name can only be a path, and is no folder. A name on the hub is `MODEL` or `OWNER/MODEL`."""
    path = Path(name)
    if path.is_dir():
        return
    without_revision = name.partition("@")[0]
    is_a_path = name.startswith((".", "/", "~")) or name.endswith("/") or without_revision.count("/") > 1
    if is_a_path or path.is_file():
        raise SubtoneError(f"there is no folder {name}; give one that holds a model, or a Hugging Face name")

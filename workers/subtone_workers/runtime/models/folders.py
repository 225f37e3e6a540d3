"""Bundles in plain folders, such as the starter models in this package."""

from pathlib import Path

from subtone_workers.core.bundle import MANIFEST, Bundle

STARTERS = Path(__file__).parents[2] / "starters"


def starter_tasks() -> list[str]:
    return sorted(manifest.parent.name for manifest in STARTERS.glob(f"*/{MANIFEST}"))


def read_bundle(folder: Path) -> Bundle:
    return Bundle.read(lambda name: (folder / name).read_bytes())


def write_bundle(bundle: Bundle, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    bundle.write(lambda name, content: (folder / name).write_bytes(content))

"""Counts how often the language check refuses English, and passes German: `python -m benchmarks.language DATA`."""

import gzip
import json
import sys
from pathlib import Path
from typing import Any

from subtone_schemas.events import Question
from subtone_schemas.manifest import Reading
from subtone_workers.core.text.batch import blocks


def _read(data: Path, pattern: str) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = []
    for path in sorted(data.glob(f"{pattern}.jsonl.gz")):
        with gzip.open(path) as lines:
            records += map(json.loads, lines)
    return records


def _print_row(name: str, events: list[Question]) -> None:
    foreign = sum(int(block.tokenized(Reading()).words_and_foreignness[1].sum()) for block in blocks(events))
    print(f"| {name} | {len(events):,} | {foreign:,} |")


def main(data: Path) -> None:
    reddit = _read(data, "questions_unlabelled_reddit")
    news = _read(data, "news_20*")
    german = _read(data, "tagging/massive_de.train")
    print("| Texts | Count | `not_english` |\n|---|---|---|")
    _print_row("Reddit questions", [Question(title=each.get("title"), body=each.get("body")) for each in reddit])
    _print_row("Their titles alone", [Question(title=each.get("title")) for each in reddit])
    _print_row("US news titles", [Question(title=each.get("title")) for each in news])
    _print_row("German voice commands (MASSIVE)", [Question(title=each["text"]) for each in german])


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Counts how often the language check refuses English, and passes German: `python -m benchmarks.language DATA`."""

import sys
from pathlib import Path

from benchmarks.common import Record, print_header, print_row, read_gzipped_lines
from subtone_schemas.events import Question
from subtone_schemas.manifest import Reading
from subtone_workers.core.text.batch import blocks


def main(data: Path) -> None:
    reddit = _read(data, "questions_unlabelled_reddit")
    news = _read(data, "news_20*")
    german = _read(data, "tagging/massive_de.train")
    print_header("Texts", "Count", "`not_english`")
    _count_foreign("Reddit questions", reddit, title_field="title", with_body=True)
    _count_foreign("Their titles alone", reddit, title_field="title")
    _count_foreign("US news titles", news, title_field="title")
    _count_foreign("German voice commands (MASSIVE)", german, title_field="text")


def _read(data: Path, pattern: str) -> list[Record]:
    records = []
    for path in sorted(data.glob(f"{pattern}.jsonl.gz")):
        records += read_gzipped_lines(path)
    return records


def _count_foreign(name: str, records: list[Record], *, title_field: str, with_body: bool = False) -> None:
    questions = []
    for record in records:
        body = record.get("body") if with_body else None
        questions.append(Question(title=record.get(title_field), body=body))
    foreign = 0
    for block in blocks(questions):
        _, is_foreign = block.tokenized(Reading()).words_and_foreignness
        foreign += int(is_foreign.sum())
    print_row(name, f"{len(questions):,}", f"{foreign:,}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

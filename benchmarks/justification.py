"""Our `justification` recipe beside the paper's systems, on the same folds."""

import logging
import sys
import tempfile
from pathlib import Path

from subtone_schemas.settings import Settings
from subtone_schemas.tasks import TaskSettings
from subtone_training.evaluation.pairs import Evaluation, read_marked
from subtone_workers.runtime.archive.store import Archive


def main(data: Path) -> None:
    logging.basicConfig(level=logging.INFO)
    settings = TaskSettings(relations=data / "rst_relations.jsonl.gz", unlabeled=[data / "wikipedia.jsonl.gz"])
    with tempfile.TemporaryDirectory() as empty:
        runs = Evaluation(
            "justification",
            read_marked(data / "posts_justification.jsonl.gz", Settings().kind("post")),
            settings,
            Archive(empty),
        )
        print("| Recipe | Precision | Recall | F1 | 95% interval |\n" + "|---" * 5 + "|")
        for name in runs.names:
            got = {key: f"{100 * value:.1f}" for key, value in runs.figures(name).items()}
            interval = f"{got['f1_low']} to {got['f1_high']}" if "f1_low" in got else ""
            print(f"| `{name}` | {got['precision']} | {got['recall']} | {got['f1']} | {interval} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

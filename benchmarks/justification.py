"""Our `justification` recipe beside the paper's systems, on the same folds."""

import logging
import sys
import tempfile
from pathlib import Path

from subtone_schemas.settings import Settings
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.marked_post_files import read_marked_posts
from subtone_training.evaluation.metrics import Figures
from subtone_training.evaluation.pairs.comparison import PairsComparison
from subtone_workers.runtime.archive.store import Archive


def _print_row(recipe: str, figures: Figures) -> None:
    percent = {name: f"{100 * value:.1f}" for name, value in figures.items()}
    interval = ""
    if "f1_low" in percent:
        interval = f"{percent['f1_low']} to {percent['f1_high']}"
    print(f"| `{recipe}` | {percent['precision']} | {percent['recall']} | {percent['f1']} | {interval} |", flush=True)


def main(data: Path) -> None:
    logging.basicConfig(level=logging.INFO)
    settings = TaskSettings(relations=data / "rst_relations.jsonl.gz", unlabeled=[data / "wikipedia.jsonl.gz"])
    examples = read_marked_posts(data / "posts_justification.jsonl.gz", Settings().kind("post"))
    with tempfile.TemporaryDirectory() as empty_folder:
        comparison = PairsComparison("justification", examples, settings, Archive(empty_folder))
        print("| Recipe | Precision | Recall | F1 | 95% interval |")
        print("|---|---|---|---|---|")
        for recipe in comparison.recipes:
            _print_row(recipe, comparison.evaluate(recipe))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

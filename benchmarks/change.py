"""The `change` methods on real issue streams: with rewritten repeats put in, and on a model-labelled sample."""

import random
import sys
import time
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import numpy as np
from msgspec.structs import replace
from sklearn.metrics import precision_recall_fscore_support

from benchmarks.programs import tagger_folder
from subtone_schemas.events import Article
from subtone_schemas.features import ChangeMethod
from subtone_schemas.loading import load_settings
from subtone_training.release.starters import public_events
from subtone_workers.core.runners.change.story import Story
from subtone_workers.core.runners.change.traits import Reader, Traits
from subtone_workers.core.text.sentences import sentence_spans

_LABELS = tomllib.loads(Path(__file__).with_name("change_labels.toml").read_text(encoding="utf-8"))
_OTHER_ISSUES = ("environment", "trade", "abortion", "russia")
_LENGTH, _LEAD_UP = 100, 20
_SYNONYMS = dict(
    pair.split(":")
    for pair in "said:stated says:states told:informed people:individuals big:large new:fresh help:assist show:reveal "
    "plan:proposal called:termed make:create many:numerous also:additionally but:yet bill:measure".split()
)


def rewritten(article: Article, draw: random.Random, other: Article) -> Article:
    """Return the article as another desk might tell it: cut, reordered, reworded, and padded with old background."""
    ours, background = ([(e.body or "")[a:b] for a, b in sentence_spans(e.body or "")] for e in (article, other))
    kept = draw.sample(ours, round(len(ours) * draw.uniform(0.5, 0.9))) + draw.sample(background, len(background) // 5)
    words = (_SYNONYMS.get(word, word) for word in " ".join(kept).split() if draw.random() > 0.08)
    return replace(article, id=f"repeat {draw.random()}", body=" ".join(words))


def flags(stream: Sequence[tuple[str, Traits]], method: ChangeMethod) -> dict[str, bool]:
    story = Story()
    return {name: story.judge(name, traits, method)[0] for name, traits in stream}


def main(data: Path) -> None:
    events = public_events(data, [f"news_{year}" for year in range(2017, 2021)], "article")
    articles = sorted((each for each in events if isinstance(each, Article)), key=lambda each: each.published_at or "")
    truth = {each: label == "change" for issue in _LABELS.values() for label, ids in issue.items() for each in ids}
    reader, draw, streams = Reader(tagger_folder() or load_settings().tagger), random.Random(0), []
    started = time.process_time()
    for issue in (*_LABELS, *_OTHER_ISSUES):
        real = [each for each in articles if issue in each.tags]
        first = max(0, next((row for row, each in enumerate(real) if each.id in truth), 0) - _LEAD_UP)
        real, mixed = real[first : first + _LENGTH], []
        for row, article in enumerate(real):
            mixed.append(article)
            if row >= _LEAD_UP and draw.random() < 0.25:
                mixed.append(rewritten(real[row - draw.randrange(10)], draw, real[draw.randrange(row)]))
        streams.append(list(zip((each.id for each in mixed), reader.read(mixed), strict=True)))
    count, seconds = sum(map(len, streams)), time.process_time() - started
    repeats = sum(name.startswith("repeat") for stream in streams for name, _ in stream)
    print(f"{count - repeats} articles and {repeats} repeats, read at {count / seconds:.0f} a CPU-second")
    print(f"{sum(truth.values())} of {len(truth)} labelled articles are changes\n")
    print(
        "| Method | Repeats flagged | Real articles flagged | Precision | Recall | F1 | Accuracy |\n" + "|---" * 7 + "|"
    )
    for method in get_args(ChangeMethod):
        mixed_flags = {name: flag for stream in streams for name, flag in flags(stream, method).items()}
        shares = [
            np.mean([f for n, f in mixed_flags.items() if n.startswith("repeat") == is_it]) for is_it in (True, False)
        ]
        plain = {
            n: f for s in streams for n, f in flags([e for e in s if not e[0].startswith("repeat")], method).items()
        }
        wanted, got = np.array(list(truth.values())), np.array([plain[name] for name in truth])
        figures = (*precision_recall_fscore_support(wanted, got, average="binary")[:3], np.mean(wanted == got))
        print(f"| `{method}` | {shares[0]:.0%} | {shares[1]:.0%} | {' | '.join(f'{each:.2f}' for each in figures)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

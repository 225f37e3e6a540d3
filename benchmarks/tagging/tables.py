"""Prints whatever results a folder holds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmarks.common import print_header, print_row
from benchmarks.tagging.cases import Case
from benchmarks.tagging.contenders import CONTENDERS, PEERS, REBUILT, SUBTONE, Contender
from benchmarks.tagging.of_subtone import EFFORTS
from benchmarks.tagging.results import OTHERS_REFUSED, ResultsFolder, Serving, Training

NOT_RUN = "not run"
_QUALITY_NOTE = """Accuracy, or micro-F1 where a text has several labels. Accuracy counts the best label of a text on
which Subtone abstains. An empty cell is a case that the contender does not enter."""
_REFUSALS_NOTE = "The last column sets each contender's threshold on the test texts, so that all can be compared."
_COST_NOTE = """Subtone's times are those of its commands: training includes start-up, and labeling includes reading and
writing JSON. A peer's are those of its library's calls alone. The teacher is the transformer, unless training found
the linear model as good."""


class _Line(NamedTuple):
    """A peer, or Subtone at one effort."""

    title: str
    serving: Serving | None
    training: Training | None


def print_tables(folder: ResultsFolder, cases: Sequence[Case]) -> None:
    _print_quality(folder, cases)
    with_off_topic = [case for case in cases if case.has_off_topic]
    if with_off_topic:
        _print_refusals(folder, with_off_topic)
    _print_costs(folder, cases)
    _print_notes(folder, cases)


def _print_quality(folder: ResultsFolder, cases: Sequence[Case]) -> None:
    print_header("Set", *(f"`{effort}`" for effort in EFFORTS), *(peer.title for peer in PEERS))
    for case in cases:
        title = f"{case.title}, micro-F1" if case.is_multi_label else case.title
        print_row(title, *_quality_cells(folder, case, [SUBTONE, *PEERS]))
        if REBUILT.enters(case):
            print_row(f"{title}, after a rebuild", *_quality_cells(folder, case, [REBUILT]), *[""] * len(PEERS))
    print(f"\n{_QUALITY_NOTE}\n")


def _quality_cells(folder: ResultsFolder, case: Case, contenders: Sequence[Contender]) -> list[str]:
    cells = []
    for contender in contenders:
        if not contender.enters(case):
            cells.append("")
        for line in _lines(folder, case, [contender]):
            cells.append(f"{line.serving.quality:.3f}" if line.serving else NOT_RUN)
    return cells


def _print_refusals(folder: ResultsFolder, cases: Sequence[Case]) -> None:
    common = f"Off-topic refused, for {OTHERS_REFUSED:.0%} of the others"
    print_header("Set", "Contender", "Off-topic refused", "Others refused", common)
    for case in cases:
        for line in _lines(folder, case, CONTENDERS):
            cells = [NOT_RUN] * 3
            if line.serving and line.serving.refusals:
                refusals = line.serving.refusals
                shares = [refusals.off_topic, refusals.others, refusals.at_common_threshold]
                cells = [_cell(share, ".1%") for share in shares]
            print_row(case.title, line.title, *cells)
    print(f"\n{_REFUSALS_NOTE}\n")


def _print_costs(folder: ResultsFolder, cases: Sequence[Case]) -> None:
    columns = ["Sent to the teacher", "CPU-µs a text", "Labeling, peak MB", "Training, s", "CPU-s", "Peak MB"]
    print_header("Set", "Contender", *columns)
    for case in cases:
        for line in _lines(folder, case, CONTENDERS):
            cells = [NOT_RUN] * len(columns)
            if line.serving:
                cells = [*_serving_cells(line.serving), *_training_cells(line.training)]
            print_row(case.title, line.title, *cells)
    print(f"\n{_COST_NOTE}\n")


def _serving_cells(serving: Serving) -> list[str]:
    microseconds = serving.cpu_seconds_per_text * 10**6
    return [_cell(serving.teacher_share, ".1%"), f"{microseconds:,.0f}", _cell(serving.megabytes, ",.0f")]


def _training_cells(training: Training | None) -> list[str]:
    if not training:
        return [""] * 3
    return [f"{training.seconds:,.1f}", f"{training.cpu_seconds:,.1f}", f"{training.megabytes:,.0f}"]


def _print_notes(folder: ResultsFolder, cases: Sequence[Case]) -> None:
    for contender in CONTENDERS:
        cases_by_note = defaultdict(list)
        for case in cases:
            result = folder.read(case, contender.name)
            if result and result.note:
                cases_by_note[result.note].append(case.name)
        for note, names in cases_by_note.items():
            print(f"- {contender.title} ({', '.join(names)}): {note}")


def _lines(folder: ResultsFolder, case: Case, contenders: Sequence[Contender]) -> Iterator[_Line]:
    """Only a contender's first line has its training."""
    for contender in contenders:
        if not contender.enters(case):
            continue
        titles = {effort: f"{contender.title}, `{effort}`" for effort in EFFORTS}
        if contender in PEERS:
            titles = {contender.name: contender.title}
        result = folder.read(case, contender.name)
        for place, (name, title) in enumerate(titles.items()):
            if not result:
                yield _Line(title, serving=None, training=None)
            else:
                yield _Line(title, result.serving[name], result.training if place == 0 else None)


def _cell(value: float | None, number_format: str) -> str:
    return "" if value is None else format(value, number_format)

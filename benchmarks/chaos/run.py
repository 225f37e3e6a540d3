"""One chaos run: a burst of events for each round of faults, and then the checks."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from benchmarks.chaos import results
from benchmarks.chaos.checks import Checks, Violations
from benchmarks.chaos.faults import FAULTS_A_ROUND, Striker, duplicate_limit, schedule
from benchmarks.chaos.pipeline import Pipeline
from benchmarks.chaos.script import KINDS, Script
from benchmarks.chaos.stage import Stage
from benchmarks.programs import opensearch_pid
from benchmarks.rig import Rig
from deploy.kafka.broker import LocalKafka

_DOCUMENT_PATIENCE_SECONDS = 90
"""A label waits up to a minute between tries at a document that is late."""
_UPKEEP_PATIENCE_SECONDS = 600
"""An archiver rests four times as long as its last upkeep took."""


@dataclass(frozen=True)
class Options:
    events: int = 10_000_000
    faults: int = 200
    seed: int = 0
    partitions: int = 6


@dataclass(frozen=True)
class ChaosOutcome:
    events: int
    faults: int
    duplicates: int
    dead_letters: int
    alerts: int
    documents: int
    exits_by_themselves: int
    violations: Violations


def run(kafka: LocalKafka, opensearch: str, rig: Rig, options: Options) -> ChaosOutcome:
    script = Script(options.events, options.seed)
    pipeline = Pipeline(rig, opensearch, options.partitions)
    progress = _Progress()
    rounds = schedule(options.faults) or [[]]
    with ThreadPoolExecutor(FAULTS_A_ROUND + 2) as background:
        striker = Striker(kafka, opensearch_pid(opensearch), background, options.seed)
        stage = Stage(script, pipeline, striker, background)
        for turn, faults in enumerate(rounds):
            pipeline.wait(pipeline.is_ready)
            progress.note(f"Round {turn + 1} of {len(rounds)}: {', '.join(map(str, faults))}")
            start = options.events * turn // len(rounds)
            end = options.events * (turn + 1) // len(rounds)
            stage.play(range(start, end), faults)
    checks = Checks(script)
    _check(pipeline, script, checks, progress)
    checks.duplicates_within(duplicate_limit(rounds))
    progress.note("Done")
    for violation, example in checks.examples.items():
        print(f"For example, {violation}: {example}")
    return ChaosOutcome(
        events=options.events,
        faults=options.faults,
        duplicates=checks.duplicates,
        dead_letters=checks.dead_letters,
        alerts=len({alert["id"] for alert in rig.events(rig.topics.alerts)}),
        documents=len(script.articles(range(script.events))),
        exits_by_themselves=sum(fleet.exits for fleet in pipeline.fleets.values()),
        violations=checks.violations,
    )


class _Progress:
    def __init__(self) -> None:
        self._started = time.monotonic()

    def note(self, step: str) -> None:
        print(f"{time.monotonic() - self._started:5.0f} s  {step}", flush=True)


def _check(pipeline: Pipeline, script: Script, checks: Checks, progress: _Progress) -> None:
    """Each role is stopped once its work is done. The alerts come last, since they take a while to settle."""
    rig = pipeline.rig
    labeled_until = time.monotonic()
    pipeline.start_replay()
    pipeline.fleets["worker"].close()
    progress.note("Checking the labeled topics")
    for kind in KINDS:
        checks.labeled(kind, results.outputs(rig, rig.topics.labeled(kind)))

    progress.note("Checking the archive")
    pipeline.wait(pipeline.fleets["archive"].is_drained, _UPKEEP_PATIENCE_SECONDS)
    _check_erasures(pipeline, checks)
    for kind in KINDS:
        checks.archived_events(kind, results.exported(rig, "raw", "--kind", kind))
        checks.archived_labels(kind, results.exported(rig, "labeled", "--kind", kind))
    checks.archived_feedback(results.exported(rig, "feedback"))

    progress.note("Checking the documents")
    pipeline.wait(pipeline.fleets["index"].is_drained)
    _check_documents(pipeline, script, checks)

    progress.note("Checking the alerts")
    pipeline.wait_for_last_alerts(labeled_until)
    pipeline.fleets["monitor"].close()
    pipeline.fleets["replay"].close()
    checks.alerts(rig.events(rig.topics.alerts), rig.events(pipeline.replayed_alerts))

    checks.set_aside(results.letters(rig))


def _check_documents(pipeline: Pipeline, script: Script, checks: Checks) -> None:
    def wrong_among(records: list[int]) -> list[int]:
        ids = [script.id(record) for record in records]
        return checks.documents(results.documents(pipeline.index_url, ids))

    articles = script.articles(range(script.events))
    unfinished = wrong_among(articles)
    pipeline.allow(lambda: not wrong_among(unfinished), _DOCUMENT_PATIENCE_SECONDS)
    pipeline.fleets["index"].close()
    wrong_among(articles)


def _check_erasures(pipeline: Pipeline, checks: Checks) -> None:
    def is_purged() -> bool:
        try:
            checks.archived_titles(results.archived_titles(pipeline.rig))
        except FileNotFoundError:
            return False
        return not checks.violations.erased_texts_in_archive

    pipeline.allow(is_purged, _UPKEEP_PATIENCE_SECONDS)
    pipeline.fleets["archive"].close()
    checks.archived_titles(results.archived_titles(pipeline.rig))

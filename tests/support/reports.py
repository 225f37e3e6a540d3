"""Reports of made-up labeled events."""

from subtone_schemas.command_settings import DriftSettings
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.tools.report.figures import build_report
from tests.support.labels import stream

STEADY = stream("Steady", range(100))
SHIFTED = stream("Shifted", range(100), shift_on=60)


def report_of(events, **drift_settings):
    return build_report(map(decode_labeled, events), DriftSettings(**drift_settings), tasks=(), now=2e9)

"""Runs all the checks for one role."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Article
from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_workers.roles.archive.role import default_kinds
from subtone_workers.tools.doctor.acls import Acl, archive_acls, index_acls, monitor_acls, worker_acls
from subtone_workers.tools.doctor.connection import bootstrap_servers, check_connection
from subtone_workers.tools.doctor.finding import SetupFinding
from subtone_workers.tools.doctor.models import check_models
from subtone_workers.tools.doctor.topics_and_acls import check_topics_and_acls

RoleName = Literal["worker", "archive", "monitor", "index"]


@dataclass(frozen=True)
class Diagnosis:
    findings: list[SetupFinding]
    acls: list[Acl]
    """All that the role needs, whether this login has them or not."""

    @property
    def ok(self) -> bool:
        return all(finding.ok for finding in self.findings)


def diagnose(settings: Settings, role: RoleName, tasks: Sequence[str] | None, kind: Kind | None) -> Diagnosis:
    """`tasks` matters only to a worker, and `kind` only to the other roles."""
    kinds = []
    match role:
        case "worker":
            return _diagnose_worker(settings, tasks or ())
        case "archive":
            kinds = [kind] if kind else _archived_kinds(settings)
            acls = archive_acls(settings, kinds)
        case "monitor":
            kinds = [kind] if kind else settings.monitored_kinds
            acls = monitor_acls(settings, kind)
        case "index":
            acls = index_acls(settings, kind or settings.kind(Article.kind))
    return Diagnosis(_check_cluster(settings, acls, kinds), acls)


def _diagnose_worker(settings: Settings, named_tasks: Sequence[str]) -> Diagnosis:
    models = check_models(settings, named_tasks)
    acls = worker_acls(settings, models.kinds.values(), named_tasks, keeps_state=models.keeps_state)
    # If no model loads, nothing tells which topics the worker would use.
    acls_to_check = acls if models.kinds else []
    kinds = [] if named_tasks else list(models.kinds.values())
    return Diagnosis(models.findings + _check_cluster(settings, acls_to_check, kinds), acls)


def _archived_kinds(settings: Settings) -> list[Kind]:
    try:
        return default_kinds(settings)
    except SubtoneError:
        # The connection checks tell why the cluster cannot be asked.
        return [kind for kind in settings.all_kinds if not kind.is_optional]


def _check_cluster(settings: Settings, acls: Sequence[Acl], kinds: Sequence[Kind]) -> list[SetupFinding]:
    findings = []
    is_reachable = False
    for server in bootstrap_servers(settings):
        steps = check_connection(settings, server)
        findings += steps
        is_reachable |= all(step.ok for step in steps)
    if is_reachable:
        findings += check_topics_and_acls(settings, acls, kinds)
    return findings

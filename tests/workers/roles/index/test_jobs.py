from subtone_schemas.position import Position
from subtone_workers.core.records.record import Record
from subtone_workers.roles.index import jobs
from subtone_workers.roles.index.jobs import Job
from subtone_workers.roles.index.updates import Label, Update


def test_waiting_labels_are_bounded_by_their_bytes():
    update = Update("a", Position(0, 0, 0), {"tone": Label("calm")})
    record = Record("t", 0, 0, 0, b"a", bytes(jobs.MAX_WAITING_BYTES // 100))
    waiting = [Job(update, record, since, is_missing=since > 0) for since in range(102)]
    assert jobs.are_too_many(waiting)
    assert jobs.surplus(waiting) == waiting[1:3]

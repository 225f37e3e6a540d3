from types import SimpleNamespace

import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_training.release.live_model import kind_name_of, warn_of_default_kind

TASKS = {"tags": {}, "queue": {}}
ON_TEXTS = SimpleNamespace(task="tags", kind="text")


def test_a_task_that_another_kind_lists_is_not_trained_again_for_its_first_kind():
    settings = Settings(kinds={"ticket": {"text": "subject", "tasks": ["tags"]}}, tasks=TASKS)
    assert kind_name_of("tags", settings, None) == "ticket"
    with pytest.raises(SubtoneError, match=r"labels texts; .* on tickets, or delete the folder tags"):
        kind_name_of("tags", settings, ON_TEXTS)


def test_only_a_new_task_that_falls_to_the_default_kind_beside_own_ones_is_warned_of(caplog):
    settings = Settings(kinds={"ticket": {"text": "subject", "tasks": ["queue"]}}, tasks=TASKS)
    warn_of_default_kind("queue", settings, None)
    warn_of_default_kind("tags", settings, ON_TEXTS)
    warn_of_default_kind("tags", Settings(tasks=TASKS), None)
    warn_of_default_kind("tags", settings, None)
    assert caplog.messages == ["tags will label the kind text. For ticket, give --kind"]

import pytest

from subtone_schemas.command_settings import DriftSettings
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.core.drift.outlet import Outlet
from subtone_workers.core.drift.scored import scored_of
from tests.support.labels import START, labeled

NOW = int(START.timestamp()) + 400 * 86_400
SETTINGS = DriftSettings()


def add(outlet, event, second=0):
    (scored,) = scored_of(decode_labeled(event), NOW)
    return outlet.add(scored, NOW + second, SETTINGS)


def test_a_bucket_closes_once_the_watermark_has_passed_it_and_it_has_settled():
    outlet = Outlet("Post")
    assert add(outlet, labeled("a", 0.5, day=0.5)) == "counted"
    assert add(outlet, labeled("b", 0.5, day=1.2)) == "counted"
    outlet.close(NOW + 100, SETTINGS)
    assert add(outlet, labeled("c", 0.5, day=1.3), second=100) == "counted"
    assert add(outlet, labeled("d", 0.5, day=0.1), second=110) == "counted"
    outlet.close(NOW + 129, SETTINGS)
    assert not outlet.watched

    outlet.close(NOW + 130, SETTINGS)
    assert outlet.watched["tone", "angry"].count == 2
    assert add(outlet, labeled("e", 0.5, day=0.9), second=131) == "late"


def test_an_edit_of_an_old_article_in_a_backlog_holds_no_later_bucket_open():
    outlet = Outlet("Post")
    for day in range(60):
        add(outlet, labeled(f"a{day}", 0.5, day=day + 0.5))
    add(outlet, labeled("straggler", 0.5, day=57.5), second=15)
    outlet.close(NOW + 25, SETTINGS)
    assert add(outlet, labeled("a3", 0.6, day=3.5, offset=100), second=25) == "repeat"

    outlet.close(NOW + 100, SETTINGS)
    assert [scored.id for scored in outlet.open.values()] == ["a59"]


@pytest.mark.parametrize("day", [None, 402, 9000, -18_262])
def test_a_missing_future_or_placeholder_date_moves_nothing(day):
    outlet = Outlet("Post")
    assert add(outlet, labeled("a", 0.5, day=day)) == "undated"
    assert not outlet.open
    assert not outlet.newest


def test_the_latest_version_of_an_article_counts_once():
    outlet = Outlet("Post")
    original = labeled("a", 0.2, offset=1)
    edit = labeled("a", 0.9, day=1, offset=5)
    assert add(outlet, original) == "counted"
    assert add(outlet, edit) == "repeat"
    assert add(outlet, original) == "repeat"
    assert [scored.scores for scored in outlet.open.values()] == [{"angry": 0.9}]

    assert add(outlet, labeled("a", None, offset=6)) == "unscored"
    assert not outlet.open

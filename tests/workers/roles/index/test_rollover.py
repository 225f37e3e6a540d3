import pytest

from subtone_schemas.errors import SubtoneError
from subtone_workers.roles.index.rollover import newest_first


@pytest.mark.parametrize(
    "indices", [["news-000010", "news-000009"], ["news-2024.03.02-000002", "news-2024.03.01-000001"]]
)
def test_the_indices_of_one_rollover_go_newest_first(indices):
    assert newest_first("news-*", {index: {} for index in reversed(indices)}) == indices


def test_the_write_index_is_the_newest_whatever_its_name():
    aliases = {"shrunk-000001": {"news": {}}, "a": {"news": {"is_write_index": True}}, "z-000002": {"news": {}}}
    assert newest_first("news", aliases) == ["a", "z-000002", "shrunk-000001"]


@pytest.mark.parametrize(
    "aliases",
    [
        {},
        {"tenant-1": {}, "tenant-2": {}},
        {"news-000001": {}, "comments-000001": {}},
        {".ds-news-000001": {}, ".ds-news-000002": {}},
        {"a-000001": {}, "a-000002": {"news": {"is_write_index": True, "index_routing": "desk"}}},
    ],
)
def test_indices_in_which_an_id_may_name_other_documents_are_refused(aliases):
    with pytest.raises(SubtoneError, match="will not write to news"):
        newest_first("news", aliases)

from subtone_workers.runtime.archive import upkeep
from subtone_workers.runtime.archive.erasures import Erasures
from tests.support.archives import add_tombstone


def test_an_erasure_is_new_once_even_if_its_file_is_merged(archive):
    add_tombstone(archive, "a", offset=1)
    erasures = Erasures(archive, "question")
    assert erasures.take_new_ids() == {"a"}

    add_tombstone(archive, "b", offset=2)
    assert upkeep.compact(archive) == 2
    erasures.refresh()
    assert erasures.take_new_ids() == {"b"}
    assert len(erasures.of("a")) == 1

    add_tombstone(archive, "a", offset=3)
    erasures.refresh()
    assert erasures.take_new_ids() == {"a"}

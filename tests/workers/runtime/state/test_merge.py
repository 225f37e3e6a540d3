from subtone_workers.runtime.state.merge import Marks, Merge, Routed


def released_arrivals(merge):
    return [routed.arrival for routed in merge.release()]


def test_merge_waits_for_every_partition_drops_repeats_and_restores_the_order():
    merge = Merge()
    for partition, offset, arrival in [(1, 0, 2000), (1, 1, 4000), (0, 7, 1000), (1, 0, 2000), (1, 1, 4000)]:
        merge.add(Routed(partition, (offset, 0), arrival, "key", b""))
    merge.mark(Marks(2, {1: 9000}))
    assert released_arrivals(merge) == []

    merge.mark(Marks(2, {0: 3000, 1: 0}))
    assert released_arrivals(merge) == [1000, 2000]

    merge.add(Routed(1, (0, 0), 5000, "from a topic that was made anew", b""))
    merge.mark(Marks(2, {0: 9000}))
    assert released_arrivals(merge) == [4000, 5000]

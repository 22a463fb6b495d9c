from itertools import combinations

import pytest

from benchmarks.passes.arena import HEIGHT, UNIT, by_cutting, by_replacing, instance, with_slack
from memlab.passes.planning.packing import arena_size, pack


@pytest.mark.parametrize("make", [by_cutting, by_replacing, with_slack])
def test_a_hard_instance_packs_tightly_and_the_same_each_time(make):
    slots = instance(make, seed=1, count=80)
    offsets = pack(slots)
    assert arena_size(slots, offsets) <= 1.1 * UNIT * HEIGHT
    assert offsets == pack(slots)
    for (a, at), (b, bt) in combinations(zip(slots, offsets), 2):
        assert a.end <= b.start or b.end <= a.start or at + a.size <= bt or bt + b.size <= at

from hypothesis import given, settings
from hypothesis import strategies as st

from memlab.ir.graphs import components, postorder


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.lists(st.integers(0, 7), max_size=3), min_size=8, max_size=8))
def test_components_are_the_nodes_that_reach_each_other_and_come_after_what_they_reach(edges):
    reaches = [set(postorder([node], edges.__getitem__)) for node in range(8)]
    groups = components(range(8), edges.__getitem__)
    assert sorted(node for group in groups for node in group) == list(range(8))
    done = set()
    for group in groups:
        done.update(group)
        for node in group:
            assert set(group) == {other for other in reaches[node] if node in reaches[other]}
            assert reaches[node] <= done

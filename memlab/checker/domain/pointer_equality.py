"""Whether two pointers are the same. For an allocation that is followed, the answer is exact."""

from __future__ import annotations

from memlab.checker.domain.abstract_heap import FOREIGN, OF_A_GLOBAL, Pointer, Pool
from memlab.checker.domain.state import AbstractState
from memlab.checker.structure.statuses import ABSENT, EXPOSED, EXPOSED_STACK, KEPT
from memlab.checker.symbolic.decision_diagrams import EITHER, FALSE, TRUE

_UNLESS_FOLLOWED = "unless followed"
_OUT_OF_SIGHT = (ABSENT, EXPOSED, EXPOSED_STACK, KEPT)
_NEW_POOL = Pool(FALSE, FALSE)


def same(state: AbstractState, p: int, q: int, by_address: bool) -> int:
    """The condition on which two pointers have one address, or one allocation. EITHER means not known."""
    d = state.d
    answer = _compare(state, d.table(("same", by_address)), p, q, by_address)
    if answer <= EITHER or not (unsettled := d.among(answer, (_UNLESS_FOLLOWED,))):
        return answer
    shares = state.heap.total_shares((p, q))
    followed = d.any(
        [d.both(at, d.negate(d.among(pool.status, _OUT_OF_SIGHT))) for pool, at in shares.items()]
    )
    settled = d.map("settled", lambda value: FALSE if value == _UNLESS_FOLLOWED else d.leaf(value), answer)
    return d.ite(d.both(unsettled, d.negate(followed)), EITHER, settled)


def _compare(
    state: AbstractState, known: dict[tuple[int, int], int], p: int, q: int, by_address: bool
) -> int:
    if p == q:
        return TRUE
    d = state.d
    older, newer = (p, q) if p < q else (q, p)
    if newer in d.value:
        if older in d.value:
            return _compare_leaves(state, d.value[older], d.value[newer], by_address)
        older, newer = _typical(state, newer, older), older
    result = known.get((older, newer))
    if result is None:
        d.spend(1)
        high, low = (
            _compare(state, known, older, side, by_address) for side in (d.high[newer], d.low[newer])
        )
        result = known[older, newer] = d.ite(d.test(newer), high, low)
    return result


def _typical(state: AbstractState, leaf: int, diagram: int) -> int:
    """A canonical stand-in for a pointer that cannot occur in the diagram, so that answers are cached."""
    value = state.d.value[leaf]
    if not isinstance(value, Pointer) or value.pool is _NEW_POOL or (value.pool and value.pool.is_union):
        return leaf
    if value.pool is None:
        return leaf if value == OF_A_GLOBAL else state.heap.pointer(value.mark, None, _NEW_POOL)
    is_new = state.heap.pointer(value.mark, value.pool) > diagram
    return state.heap.pointer(value.mark, _NEW_POOL) if is_new else leaf


def _compare_leaves(state: AbstractState, a: object, b: object, by_address: bool) -> int:
    if isinstance(a, Pointer) and isinstance(b, Pointer):
        return _compare_followed(a, b, by_address) if a.pool and b.pool else _compare_unfollowed(state, a, b)
    pointer, number = (a, b) if isinstance(a, Pointer) else (b, a)
    if not isinstance(pointer, Pointer):
        return FALSE if isinstance(a, int) and isinstance(b, int) else EITHER
    if not state.facts.has_pointers:
        return FALSE if number == 0 else EITHER
    if pointer == OF_A_GLOBAL and isinstance(number, int):
        return TRUE if number == pointer.shift else FALSE
    return FALSE if number in (0, OF_A_GLOBAL.shift) and pointer.mark != FOREIGN else EITHER


def _compare_followed(a: Pointer, b: Pointer, by_address: bool) -> int:
    """Compare two different pointers that both have a pool."""
    assert a.pool and b.pool
    if a.pool is not b.pool:
        return EITHER if a.pool.stands_for(b.pool) or b.pool.stands_for(a.pool) else FALSE
    if not by_address:
        return TRUE
    return FALSE if isinstance(a.shift, int) and isinstance(b.shift, int) else EITHER


def _compare_unfollowed(state: AbstractState, a: Pointer, b: Pointer) -> int:
    # Unless buffers come out of memory, a foreign one is none that this module allocates.
    if a.mark != b.mark and FOREIGN in (a.mark, b.mark) and not state.facts.opaque:
        return FALSE
    return state.d.leaf(_UNLESS_FOLLOWED) if a.pool or b.pool else EITHER

"""The life of a fault's buffer, as the events that led to the fault in one run."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from memlab.interpreter import Fault, RunResult
from memlab.interpreter.records.faults import LEAK, UNINITIALIZED_READ, Link
from memlab.interpreter.records.result import Moment
from memlab.interpreter.records.values import Buffer
from memlab.ir import Op, Value
from memlab.semantics import STACK, Contracts
from memlab.semantics.flow import enclosing_function

# Events of one step happen in this order.
KINDS = ORIGIN, DECISION, HAND_OVER, USE, END, ORDER, MISDEED = (
    "first",
    "decision",
    "hand-over",
    "use",
    "earlier",
    "order",
    "bad",
)
_FIRST_LINKS, _LAST_LINKS = 3, 6  # what is kept of a long chain of names
_MOST_DECISIONS = 5  # between two events of the buffer
_ORIGINS = {"argument": "is lent by the caller", "global": "is a global", "tensor": "is made here"}
_MISDEEDS = {
    "double-free": "freed again here",
    "use-after-free": "used here",
    "invalid-free": "wrongly freed here",
    "abi-violation": "crosses the function boundary here",
    "out-of-bounds": "accessed out of bounds here",
    "bad-layout": "does not match its type here",
    "uninitialized-read": "an unset element is used here",
    "stack-overflow": "the stack overflows here",
    "assertion": "the assertion fails here",
}
_HAND_OVERS = {
    "view": "{new} is a view of {old}",
    "select": "{new} selects {old}",
    "call": "{old} is passed as {new}",
    "return": "{old} is returned as {new}",
    "load": "{new} is loaded from memory",
    "argument": "{new} is the same buffer as {old}",
    "...": "{old} becomes {new}, by many hand-overs that are left out",
}


class Event(NamedTuple):
    """`name` is the buffer's name in the event, and `source` the name that handed it over."""

    step: int
    kind: str
    op: Op
    words: str
    name: Value | None = None
    source: Value | None = None


def story(fault: Fault, moments: Sequence[Moment] = ()) -> list[Event]:
    """Where the buffer came from, where it ended and where it was misused. This needs no run."""
    events, (born, ended) = [], _lifespan(fault, moments)
    if fault.chain:
        value, op, how = fault.chain[0]
        events.append(Event(born, ORIGIN, op, f"{value!r} {_ORIGINS.get(how, 'is allocated here')}", value))
    if fault.free_op:
        name = fault.free_chain[-1].value if fault.free_chain else fault.chain[0].value
        is_scoped = fault.allocation and fault.allocation.allocator == STACK
        words = "its scope ends here" if is_scoped else f"freed here as {name!r}"
        events.append(Event(ended, END, fault.free_op, words, name))
    if fault.kind == LEAK:
        op, words = fault.exit_op or fault.op, "never freed: the run ends here"
    elif fault.work:
        op, words = fault.op, "its use may come after the free"
    else:
        op, words = fault.op, _MISDEEDS.get(fault.kind, "it goes wrong here")
        words += f" as {fault.value!r}" if len(fault.chain) > 1 else ""
    last_name = fault.chain[-1].value if fault.chain else None
    return [*events, Event(fault.step, MISDEED, op, words, last_name)]


def _lifespan(fault: Fault, moments: Sequence[Moment]) -> tuple[int, int]:
    """The steps of the allocation and the free. A tensor or an unset value has only the ops to go by."""
    if allocation := fault.allocation:
        return allocation.born, allocation.ended or fault.step

    def last_run(op: Op | None, until: int) -> int:
        return max((m.step for m in moments if m.op is op and m.step <= until), default=0)

    ended = last_run(fault.free_op, fault.step - 1) or fault.step
    return last_run(fault.allocation_op, ended), ended


def life(fault: Fault, run: RunResult, contracts: Contracts) -> list[Event]:
    """The story with the hand-overs, and the uses and decisions between them. `run` is the fault's own."""
    born, ended = _lifespan(fault, run.moments)
    sightings = [m for m in run.moments if born <= m.step <= fault.step and _names_in(m, fault)]
    hand_overs = _hand_overs(fault.free_chain, born, ended, sightings)
    hand_overs += _hand_overs(fault.chain, born, fault.step, sightings)
    main = sorted([*story(fault, run.moments), *dict.fromkeys(hand_overs), *_schedule(fault)], key=_order)
    uses = _uses(fault, main, sightings, contracts)
    return sorted([*main, *uses, *_decisions(fault, main, run, contracts)], key=_order)


def _schedule(fault: Fault) -> Iterator[Event]:
    """Where the work of a race is launched, and where the host first waits for it."""
    if work := fault.work:
        yield Event(work.started, ORDER, work.op, f"{work.op.name} starts, and the host goes on")
    if wait := fault.wait_op:
        yield Event(fault.step, ORDER, wait, f"{wait.name} is the first wait that covers it")


def _order(event: Event) -> tuple[int, int]:
    return event.step, KINDS.index(event.kind)


def _names_in(moment: Moment, fault: Fault) -> list[Value]:
    """The names of the fault's buffer. Of an unset value's buffer, only the op that made it is known."""
    buffers = [(name, held.allocation) for name, held in moment.values.items() if isinstance(held, Buffer)]
    if fault.allocation:
        return [name for name, allocation in buffers if allocation is fault.allocation]
    return [name for name, allocation in buffers if allocation.op is fault.allocation_op]


def _hand_overs(chain: Sequence[Link], born: int, until: int, sightings: Sequence[Moment]) -> list[Event]:
    """A link has no time, so it gets that of the last run of its op on the buffer before the next link."""
    latest_first = (moment for moment in reversed(sightings) if moment.step <= until)
    events = []
    for old, new in reversed(list(pairwise(chain))):
        step = next((moment.step for moment in latest_first if moment.op is new.op), born)
        events.append(_hand_over(step, old.value, new))
    events.reverse()
    if len(events) > _FIRST_LINKS + _LAST_LINKS + 1:
        last = chain[-_LAST_LINKS - 1]._replace(how="...")
        events[_FIRST_LINKS:-_LAST_LINKS] = [
            _hand_over(events[-_LAST_LINKS - 1].step, chain[_FIRST_LINKS].value, last)
        ]
    return events


def _hand_over(step: int, old: Value, link: Link) -> Event:
    form = _HAND_OVERS.get(link.how, "{op} hands {old} on as {new}")
    words = form.format(op=link.op.name, old=repr(old), new=repr(link.value))
    return Event(step, HAND_OVER, link.op, words, link.value, old)


def _uses(
    fault: Fault, main: Sequence[Event], sightings: Sequence[Moment], contracts: Contracts
) -> Iterator[Event]:
    """Between two main events, the last op that uses the buffer or is a free that spares it."""
    steps = [event.step for event in main]
    found = (_use(moment, fault, contracts) for moment in sightings if moment.step not in steps)
    for _, group in groupby(filter(None, found), lambda use: bisect_right(steps, use.step)):
        *earlier, last = group
        yield last._replace(words=f"{last.words} (last of {len(earlier) + 1:,} uses)") if earlier else last


def _use(moment: Moment, fault: Fault, contracts: Contracts) -> Event | None:
    op, names = moment.op, _names_in(moment, fault)
    effects = contracts.effects(op)
    spared = range(len(op.operands)) if effects.frees and fault.allocation else ()
    for verb, positions in (("writes", effects.writes), ("reads", effects.reads), ("does not free", spared)):
        if name := next((op.operands[i] for i in positions if op.operands[i] in names), None):
            return Event(moment.step, USE, op, f"{op.name} {verb} {name!r}", name)
    return None


def _decisions(fault: Fault, main: Sequence[Event], run: RunResult, contracts: Contracts) -> Iterator[Event]:
    """Between two main events, one decision of each branch or loop that has a part in the story."""
    times = [_order(event) for event in main]
    involved = _involved(fault, {decision.op for _, decision in run.decisions}, contracts)
    if fault.kind == UNINITIALIZED_READ:
        involved.discard(fault.op)  # a branch on an unset value decides nothing
    around_first = {outer for op in (main[0].op, *fault.call_stack) for outer in op.ancestors()}
    entered = _latest_entry(main[0], run.moments, contracts)
    events = (
        (Event(step, DECISION, decision.op, str(decision)), decision.kind)
        for step, decision in run.decisions
        if step <= fault.step and decision.op in involved
    )
    for gap, group in groupby(events, lambda pair: bisect_right(times, _order(pair[0]))):
        if gap == 0:
            kept = _one_of_each(
                [e for e, _ in group if e.op in around_first or (e.op.successors and e.step >= entered)]
            )
        elif fault.kind == LEAK and gap == len(main) - 1:
            # The run goes on after the buffer is lost, so the earliest decisions are the ones that lost it.
            kept = _one_of_each([e for e, kind in group if kind != "iteration"][::-1])
        else:
            kept = _one_of_each([event for event, _ in group])
        yield from kept


def _latest_entry(event: Event, moments: Sequence[Moment], contracts: Contracts) -> int:
    """The step at which the call began in which an event happens, so that earlier calls can be left out."""
    first = enclosing_function(event.op, contracts).regions[0].blocks[0].ops[0]
    return max((m.step for m in moments if m.op is first and m.step <= event.step), default=0)


def _involved(fault: Fault, deciders: set[Op], contracts: Contracts) -> set[Op]:
    """The ops around the story, and the branches between their blocks. For a leak, also what holds a free."""
    around = fault.surroundings
    found = {op for op in deciders if op in around or (op.successors and op.parent in around)}
    if fault.kind == LEAK:
        found |= {op for op in deciders if any(contracts.effects(inner).frees for inner in op.walk())}
    return found


def _one_of_each(decisions: Sequence[Event]) -> list[Event]:
    """The last of each op, and of those the last few."""
    last = {event.op: i for i, event in enumerate(decisions)}
    return [decisions[i] for i in sorted(last.values())[-_MOST_DECISIONS:]]

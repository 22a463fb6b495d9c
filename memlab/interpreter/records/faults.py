"""What went wrong in a run, and the story of how."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from memlab.display import counted, preformatted
from memlab.errors import Diagnostic, Source
from memlab.interpreter.records.witness import Witness, show_input
from memlab.ir import Op, Value

DOUBLE_FREE, USE_AFTER_FREE, INVALID_FREE, LEAK = "double-free", "use-after-free", "invalid-free", "leak"
ABI_VIOLATION, OUT_OF_BOUNDS, BAD_LAYOUT, ASSERTION = (
    "abi-violation",
    "out-of-bounds",
    "bad-layout",
    "assertion",
)
UNINITIALIZED_READ, STACK_OVERFLOW = "uninitialized-read", "stack-overflow"
# A lifetimes-only run shows none of these, or not all of them.
NEED_A_FULL_RUN = (OUT_OF_BOUNDS, BAD_LAYOUT, UNINITIALIZED_READ, STACK_OVERFLOW)

_MOST_NOTES = 6


class Link(NamedTuple):
    """One name that a buffer took. `op` gave it that name.

    `how` is allocate, argument, global or tensor for the first link of a chain, and then view, select, yield,
    branch, call, return, load, or "..." where a long chain leaves links out.
    """

    value: Value
    op: Op
    how: str

    def to_json(self) -> dict[str, Any]:
        return {"value": repr(self.value), "how": self.how, "op": self.op.name, "line": self.op.line}


class Decision(NamedTuple):
    """The last thing that a branch or loop decided.

    `kind` is "region" or "successor" with its position as `number`, "iteration" (from 0) for a loop
    that was still running, or "trips" for one that had ended.
    """

    op: Op
    kind: str
    number: int

    def __str__(self) -> str:
        op, number = self.op, self.number
        if self.kind == "iteration":
            return f"{op.name} is in iteration {number + 1}"
        if self.kind == "trips":
            return f"{op.name} ran {counted(number, 'time')}"
        if self.kind == "successor":
            return f"{op.name} went to {op.successors[number]!r}"
        if op.name.endswith(".if"):
            return f"the condition of {op.name} was {'false' if number else 'true'}"
        if cases := op.integers("cases"):
            return f"{op.name} took " + (f"case {cases[number - 1]}" if number else "the default")
        return f"{op.name} took region {number}"


class RecordedPath(dict[Op, tuple[int, str, int]]):
    """A `Heap.path` that also keeps the decisions that later ones replace, up to `most`."""

    def __init__(self, most: int) -> None:
        self.history: deque[tuple[int, Decision]] = deque(maxlen=most)

    def __setitem__(self, op: Op, decided: tuple[int, str, int]) -> None:
        super().__setitem__(op, decided)
        self.history.append((decided[0], Decision(op, *decided[1:])))


class Launch(NamedTuple):
    """The op that launched some work beside the host, and the step at which it did."""

    op: Op
    started: int


class Fault:
    """A fault that happened in a run. `str()` gives it as a compiler diagnostic.

    kind           double-free, use-after-free, invalid-free, leak, abi-violation, out-of-bounds,
                   bad-layout, assertion, uninitialized-read or stack-overflow
    op             the faulting op; for a leak, the op that allocated
    function       the name of the function that holds `op`
    value          the name under which `op` met the buffer
    allocation_op  what allocated the buffer; for an argument, the entry function
    allocation     its `Allocation`, as in `RunResult.buffers`
    free_op        the earlier free, or the op with which a stack buffer's scope ended
    work           if the use was pending at that end, its `Launch`; `wait_op` is the first wait to cover it
    exit_op        for a leak, the return that ended the run
    call_stack     the calls that were under way, outermost first
    path           the latest `Decision` of each branch and loop, oldest first
    chain          the `Link`s from the allocation to `value`; for a leak, to the buffer's last name
    free_chain     the same for the name under which it was freed earlier
    step           the run's clock, as in heap events
    count          how often this fault happened here, such as the number of buffers leaked
    witness        inputs that replay it, and `entry` the function that they are for
    program        the `Program`, if the run came from one
    """

    def __init__(self, kind: str, message: str, op: Op, function: str, source: Source) -> None:
        self.kind = kind
        self.message = message
        self.op = op
        self.function = function
        self.source = source
        self.value: Value | None = None
        self.allocation: Any = None
        self.allocation_op: Op | None = None
        self.free_op: Op | None = None
        self.work: Launch | None = None
        self.wait_op: Op | None = None
        self.exit_op: Op | None = None
        self.call_stack: Sequence[Op] = ()
        self.path: Sequence[Decision] = ()
        self.chain: Sequence[Link] = ()
        self.free_chain: Sequence[Link] = ()
        self.step = 0
        self.count = 1
        self.witness = Witness(function)
        self.entry: Op | None = None
        self.program: Any = None

    @property
    def line(self) -> int:
        return self.op.line

    @property
    def column(self) -> int:
        return self.op.column

    @property
    def identity(self) -> tuple[str, int, int]:
        """What is the same when the fault is found again: its kind, its op and what allocated its buffer."""
        return self.kind, self.op.id, self.chain[0].value.id if self.chain else 0

    @property
    def renamings(self) -> list[Sequence[Link]]:
        """The chains that are worth showing: with more than one name, and not the start of the other."""
        is_apart = list(self.free_chain) != self.chain[: len(self.free_chain)]
        return [chain for chain in (self.chain, self.free_chain if is_apart else ()) if len(chain) > 1]

    @property
    def surroundings(self) -> set[Op]:
        """The ops of the story, and all that hold them."""
        links = (link.op for link in (*self.chain, *self.free_chain))
        story = [self.op, self.free_op, *self.call_stack, *links]
        return {outer for op in story if op for outer in (op, *op.ancestors())}

    def __repr__(self) -> str:
        return f"<Fault {self.kind} in @{self.function}, line {self.line}: {self.message}>"

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics()))

    def _repr_html_(self) -> str:
        return preformatted(str(self))

    def diagnostics(self) -> list[Diagnostic]:
        """The error, and then the notes that explain it."""
        source = self.source
        found = [source.error(self.op, f"{self.kind}: {self.message}")]
        if self.work and self.work.op is not self.op:
            found.append(source.note(self.work.op, "the task starts here"))
        if self.free_op:
            ended = self.allocation.allocator == "stack"
            name = f" as {self.free_chain[-1].value!r}" if self.free_chain else ""
            found.append(source.note(self.free_op, "its scope ended here" if ended else f"freed here{name}"))
        if self.work and self.wait_op:
            found.append(source.note(self.wait_op, "the first wait that covers it is here"))
        elif self.work:
            found.append(source.note(self.work.op, "no wait of the host covers it")._replace(source_line=""))
        if self.chain and (origin := self.chain[0]).op is not self.op:
            verb = {
                "argument": "is lent by the caller",
                "global": "is not the program's to free",
                "tensor": "is made here",
            }
            place = origin.value if origin.how == "argument" else origin.op
            found.append(source.note(place, f"{origin.value!r} {verb.get(origin.how, 'is allocated here')}"))
        if self.exit_op:
            found.append(source.note(self.exit_op, "still allocated when the run ends here"))
        brief = [(chain[-1].op, f"one buffer: {_chain_text(chain)}") for chain in self.renamings]
        brief += [(decision.op, str(decision)) for decision in self._telling_decisions()]
        brief += [(call, "called from here") for call in self.call_stack[::-1][:_MOST_NOTES]]
        if self.entry and (inputs := self._inputs_text(self.entry)):
            brief.append((self.entry, inputs))
        return found + [source.note(op, text)._replace(source_line="") for op, text in brief]

    def _telling_decisions(self) -> list[Decision]:
        """Those around the ops of the story come first, and the latest fill the remaining room."""
        around = self.surroundings
        ranked = sorted(range(len(self.path)), key=lambda i: (self.path[i].op in around, i))
        return [self.path[i] for i in sorted(ranked[-_MOST_NOTES:])]

    def _inputs_text(self, entry: Op) -> str:
        parameters = entry.regions[0].blocks[0].args
        given = [*self.witness.arguments, *[None] * len(parameters)]
        facts = [
            f"{parameter!r} = {show_input(value)}"
            for parameter, value in zip(parameters, given)
            if value is not None
        ]
        facts += self.witness.outside_facts()
        if not parameters and not facts:
            return ""
        return f"when @{self.witness.entry} is run with {', '.join(facts) or 'default inputs'}"

    def to_json(self) -> dict[str, Any]:
        def place(op: Op | None) -> dict[str, Any] | None:
            if op is None:
                return None
            return {"op": op.name, "line": op.line, "column": op.column, "source": str(op.source)}

        return {
            "kind": self.kind,
            "function": self.function,
            "line": self.line,
            "column": self.column,
            "source": str(self.op.source),
            "op": self.op.name,
            "message": self.message,
            "count": self.count,
            "allocation": place(self.allocation_op),
            "freed": place(self.free_op),
            **({"started": place(self.work.op), "awaited": place(self.wait_op)} if self.work else {}),
            "call_stack": [place(call) for call in self.call_stack],
            "path": [{"line": decision.op.line, "decision": str(decision)} for decision in self.path],
            "chain": [link.to_json() for link in self.chain],
            "free_chain": [link.to_json() for link in self.free_chain],
            "witness": self.witness.to_json(),
        }


def _chain_text(chain: Sequence[Link]) -> str:
    names = [f"{link.value!r} ({link.how}, line {link.op.line})" for link in chain[1:]]
    if len(names) > 2 * _MOST_NOTES:
        names[_MOST_NOTES:-_MOST_NOTES] = ["..."]
    return " -> ".join([repr(chain[0].value), *names])

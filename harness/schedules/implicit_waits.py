"""Programs whose waits name no token, from a seed: OpenMP tasks, groups of `nvgpu` copies, and DMA transfers.

Nothing here comes from memlab. The verdicts come from the enumeration of schedules in `token_graphs`.
"""

from __future__ import annotations

import itertools
import random
from dataclasses import dataclass, field

from harness.schedules.token_graphs import BUFFER, FLAGS, TRIPS, Events

DIALECTS = ("omp", "nvgpu", "dma")
_BUFFERS = ("%a", "%b")
_SHARED = {"%p": "i1", "%q": "i1", "%n": "index", "%w": "memref<4xf32, 3>", "%tag": "memref<1xi32>"}
_SHARED |= {"%g": "!nvgpu.device.async.token"} | dict.fromkeys(_BUFFERS, BUFFER)
_KINDS = ("in", "in", "out", "inout", "inoutset", "mutexinoutset")


@dataclass
class Step:
    """`kind` is if, for, call, use or free; task, taskwait or taskgroup; copy or wait; or start or finish."""

    kind: str
    buffer: str = ""
    body: list[Step] = field(default_factory=list)
    flag: str = ""  # of an if, or the if clause of a task
    final: str = ""
    depends: list[tuple[str, str]] = field(default_factory=list)
    number: int = 0  # the groups that a wait leaves, or 1 for a taskwait with nowait


@dataclass
class Program:
    dialect: str
    body: list[Step]

    def text(self) -> str:
        return _Printer().module(self.body)

    def has_fault(self) -> bool:
        inputs = itertools.product((False, True), (False, True), TRIPS)
        return any(_Run({"%p": p, "%q": q, "%n": n}).fails(self.body) for p, q, n in inputs)


def generate(seed: int) -> Program:
    """Random work, then a wait of some kind and a free for each buffer."""
    dialect, maker = DIALECTS[seed % 3], _Maker(random.Random(seed))
    return Program(dialect, getattr(maker, dialect)())


def _has_loop(body: list[Step]) -> bool:
    return any(step.kind == "for" or _has_loop(step.body) for step in body)


class _Maker:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng

    def wrapped(self, body: list[Step], kinds: tuple[str, ...] = ("if", "for", "call", "call")) -> list[Step]:
        while self.rng.random() < 0.35:
            kind = self.rng.choice(kinds)
            if kind != "for" or not _has_loop(body):  # nested loops have too many schedules to enumerate
                body = [Step(kind, body=body, flag=self.rng.choice(FLAGS))]
        return body

    def omp(self) -> list[Step]:
        body = [step for _ in range(self.rng.randint(1, 2)) for step in self.tasks(1)]
        body = [Step("taskgroup", body=body)] if self.rng.random() < 0.2 else body
        for buffer in _BUFFERS:
            free, depends = Step("free", buffer), [(self.rng.choice(_KINDS), buffer)]
            body += self.rng.choice(
                (
                    [*self.wrapped([Step("taskwait")]), free],
                    [*self.wrapped([Step("taskwait")], ("call",)), free],
                    [Step("taskwait", depends=depends), free],
                    [Step("task", body=[free], depends=depends)],
                    [Step("task", flag="%q", depends=depends), free],
                )
            )
        return body

    def tasks(self, depth: int) -> list[Step]:
        rng, buffer = self.rng, self.rng.choice(_BUFFERS)
        body = [Step("use", buffer)]
        if depth and rng.random() < 0.4:
            body = self.tasks(depth - 1) + [Step("taskwait")] * rng.randint(0, 1)
        depends = [
            (rng.choice(_KINDS), name) for name in _BUFFERS if rng.random() < 0.3 + 0.5 * (name == buffer)
        ]
        flag, final = (rng.choice(("", "", "", *FLAGS, always)) for always in ("%no", "%yes"))
        steps = [Step("task", body=body, flag=flag, final=final, depends=depends)]
        if rng.random() < 0.15:
            steps.append(Step("taskwait", depends=[("inout", name) for name in _BUFFERS], number=1))
        return self.wrapped(steps, ("if", "for", "call", "taskgroup"))

    def nvgpu(self) -> list[Step]:
        def stage() -> list[Step]:
            steps = [Step("copy", self.rng.choice((*_BUFFERS, ""))) for _ in range(self.rng.randint(1, 2))]
            return self.wrapped(
                steps + [Step("wait", number=self.rng.randint(0, 2))] * self.rng.randint(0, 1)
            )

        body = [step for _ in range(self.rng.randint(1, 3)) for step in stage()]
        for buffer in _BUFFERS:
            body += self.wrapped([Step("copy")] * self.rng.randint(0, 2))
            body += [*self.wrapped([Step("wait", number=self.rng.randint(0, 2))]), Step("free", buffer)]
        return body

    def dma(self) -> list[Step]:
        def called(kind: str, buffer: str = "") -> list[Step]:
            return self.wrapped([Step(kind, buffer)], ("call",))

        body = []
        for buffer in _BUFFERS:
            start, finish, free = called("start", buffer), called("finish"), [Step("free", buffer)]
            overlapped = [Step("for", body=called("start", buffer) + called("finish"))]
            body += self.wrapped(start + finish) * self.rng.randint(0, 1) + start
            ending = finish + free if self.rng.random() < 0.7 else free + finish
            body += overlapped * (self.rng.random() < 0.3) + self.wrapped(ending, ("call",))
        return body


@dataclass
class _Task:
    """What a task knows of its children, as sets of events."""

    is_final: bool = False
    children: int = 0
    depends: list[tuple[str, str, int]] = field(default_factory=list)


class _Run(Events):
    def __init__(self, inputs: dict[str, int]) -> None:
        super().__init__()
        self.inputs = {"%yes": True, "%no": False, **inputs}
        self.descendants, self.groups, self.transfers, self.under_way = 0, list[int](), 0, 0

    def fails(self, body: list[Step]) -> bool:
        self.steps(body, _Task(), 0)
        return self.some_schedule_fails()

    def steps(self, body: list[Step], task: _Task, past: int) -> int:
        for s in body:
            if s.kind in ("use", "free"):
                past = self.note(s.kind, s.buffer, past)
            elif s.kind in ("if", "for", "call"):
                for _ in range(
                    {"if": self.inputs.get(s.flag, 0), "for": self.inputs["%n"], "call": 1}[s.kind]
                ):
                    past = self.steps(s.body, task, past)
            else:
                past = getattr(self, f"_{s.kind}")(s, task, past)
        return past

    def _before(self, s: Step, parent: _Task, past: int) -> int:
        for (kind, buffer), (other, same, end) in itertools.product(s.depends, parent.depends):
            past |= end if buffer == same and (kind != other or kind in ("out", "inout")) else 0
        return past

    def _task(self, s: Step, parent: _Task, past: int) -> int:
        own = _Task(parent.is_final or bool(self.inputs.get(s.final)))
        end = self.steps(s.body, own, self._before(s, parent, past))
        parent.depends += [(kind, buffer, end) for kind, buffer in s.depends]
        parent.children |= end
        self.descendants |= end
        return end if parent.is_final or not self.inputs.get(s.flag, True) else past

    def _taskwait(self, s: Step, task: _Task, past: int) -> int:
        if s.number:
            return self._task(s, task, past)
        return self._before(s, task, past) if s.depends else past | task.children

    def _taskgroup(self, s: Step, task: _Task, past: int) -> int:
        outer, self.descendants = self.descendants, 0
        past = self.steps(s.body, task, past) | self.descendants
        self.descendants |= outer
        return past

    def _copy(self, s: Step, task: _Task, past: int) -> int:
        copied = self.note("use", s.buffer, past) if s.buffer else 0
        self.groups.append(copied | (self.groups[-1] if self.groups else 0))
        return past

    def _wait(self, s: Step, task: _Task, past: int) -> int:
        return past | (self.groups[-1 - s.number] if len(self.groups) > s.number else 0)

    def _start(self, s: Step, task: _Task, past: int) -> int:
        self.transfers |= self.note("use", s.buffer, past)
        self.under_way += 1
        return past

    def _finish(self, s: Step, task: _Task, past: int) -> int:
        self.under_way -= 1
        return past if self.under_way else past | self.transfers


class _Printer:
    def __init__(self) -> None:
        self.functions, self.numbers = list[str](), itertools.count()

    def module(self, body: list[Step]) -> str:
        made = [f"{name} = memref.alloc() : {BUFFER}" for name in _BUFFERS]
        made += [f"{name} = memref.alloca() : {_SHARED[name]}" for name in ("%w", "%tag")]
        self.function("@f", ["%p", "%q", "%n", "%g"], body, made)
        return "\n".join(self.functions) + "\n"

    def function(self, name: str, parameters: list[str], body: list[Step], made: list[str]) -> None:
        constants = ("%c0 = arith.constant 0 : index", "%c1 = arith.constant 1 : index")
        constants += (
            "%x = arith.constant 1.0 : f32",
            "%yes = arith.constant true",
            "%no = arith.constant false",
        )
        head = f"func.func {name}({', '.join(f'{p}: {_SHARED[p]}' for p in parameters)}) {{"
        self.functions.append("\n".join([head, *constants, *made, *map(self.step, body), "return", "}"]))

    def step(self, s: Step) -> str:
        n, w, tag = next(self.numbers), _SHARED["%w"], _SHARED["%tag"]
        if s.kind == "call":
            self.function(f"private @g{n}", list(_SHARED), s.body, [])
            return f"func.call @g{n}({', '.join(_SHARED)}) : ({', '.join(_SHARED.values())}) -> ()"
        body = "\n".join(["{", *map(self.step, s.body), "omp.terminator" * s.kind.startswith("task"), "}"])
        depends = ", ".join(f"taskdepend{kind} -> {name} : {BUFFER}" for kind, name in s.depends)
        clauses = " ".join(
            f"{k}({v})" for k, v in (("depend", depends), ("if", s.flag), ("final", s.final)) if v
        )
        copy = f"%t{n} = nvgpu.device_async_copy {s.buffer}[%c0], %w[%c0], 4 : {BUFFER} to {w}\n"
        empty_group = f'%g{n} = "nvgpu.device_async_create_group"() : () -> {_SHARED["%g"]}'
        return {
            "use": f"memref.store %x, {s.buffer}[%c0] : {BUFFER}",
            "free": f"memref.dealloc {s.buffer} : {BUFFER}",
            "if": f"scf.if {s.flag} {body}",
            "for": f"scf.for %i{n} = %c0 to %n step %c1 {body}",
            "task": f"omp.task {clauses} {body}",
            "taskwait": f"omp.taskwait {clauses} {'nowait' * s.number}",
            "taskgroup": f"omp.taskgroup {body}",
            "copy": f"{copy}%g{n} = nvgpu.device_async_create_group %t{n}" if s.buffer else empty_group,
            "wait": f"nvgpu.device_async_wait %g {{numGroups = {s.number} : i32}}",
            "start": f"memref.dma_start {s.buffer}[%c0], %w[%c0], %c1, %tag[%c0] : {BUFFER}, {w}, {tag}",
            "finish": f"memref.dma_wait %tag[%c0], %c1 : {tag}",
        }[s.kind]

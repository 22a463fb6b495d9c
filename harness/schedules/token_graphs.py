"""Programs with asynchronous work, from a seed, and their verdicts by enumerating schedules.

Nothing here comes from memlab. A program is a tree of statements; `text` prints it and `has_fault` runs it.
"""

from __future__ import annotations

import copy
import itertools
import random
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

BUFFER = "memref<4xf32>"
FLAGS, TRIPS = ("%p", "%q"), range(4)
_SLEEP = "%d{0} = arith.constant 60000 : i32\nfunc.call @usleep(%d{0}) : (i32) -> ()"
_MAIN = """func.func private @usleep(i32)
func.func @main() {{
  %p = arith.constant {p} : i1
  %q = arith.constant {q} : i1
  %n = arith.constant {n} : index
  func.call @f(%p, %q, %n) : (i1, i1, index) -> ()
  %rest = arith.constant 1000000 : i32
  func.call @usleep(%rest) : (i32) -> ()
  return
}}
"""


@dataclass
class Statement:
    """`kind` is alloc, select, use, free, wait, launch, group, add, if, for or call.

    `tokens` are what a launch is ordered after, a wait blocks for, or a loop or call is given.
    `bodies` run within it, and `yields` has the tokens that each of them gives.
    """

    kind: str
    results: list[str] = field(default_factory=list)
    buffers: list[str] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)
    flag: str = ""
    parameters: list[str] = field(default_factory=list)
    bodies: list[list[Statement]] = field(default_factory=list)
    yields: list[list[str]] = field(default_factory=list)


@dataclass
class Graph:
    dialect: str  # "gpu", "async", or "async.func", in which a task that is one op is a call
    body: list[Statement]

    def text(self) -> str:
        return _Printer(self.dialect).module(self.body)

    def delayed_text(self, late: Collection[str], p: bool, q: bool, trips: int) -> str:
        """With a @main that passes these inputs and then rests. The tasks of the `late` tokens sleep."""
        return _Printer(self.dialect, late).module(self.body) + _MAIN.format(p=int(p), q=int(q), n=trips)

    def without_frees(self) -> Graph:
        def is_free(s: Statement) -> bool:
            return s.kind == "free" or (s.kind == "launch" and any(map(is_free, s.bodies[0])))

        graph = copy.deepcopy(self)
        for block in _blocks(graph.body):
            block[:] = [statement for statement in block if not is_free(statement)]
        return graph

    def has_fault(self) -> bool:
        inputs = itertools.product((False, True), (False, True), TRIPS)
        return any(self.fails_on(*given) for given in inputs)

    def fails_on(self, p: bool, q: bool, trips: int) -> bool:
        events = Events(has_functions=self.dialect == "async.func")
        events.run(self.body, {"%p": p, "%q": q, "%n": trips}, 0)
        return events.some_schedule_fails()


def generate(seed: int) -> Graph:
    """Each buffer has a token that covers its uses so far. Odd seeds then change one thing."""
    rng = random.Random(seed)
    maker = _Maker(rng, ("gpu", "async")[seed // 2 % 2])
    body = [Statement("launch", ["%start"], bodies=[[]])]
    graph = Graph(maker.dialect, body + maker.scope({}, rng.randint(2, 3), 2))
    return _mutated(graph, rng) if seed % 2 else graph


class _Maker:
    def __init__(self, rng: random.Random, dialect: str) -> None:
        self.rng, self.dialect, self._numbers = rng, dialect, itertools.count()

    def name(self, stem: str) -> str:
        return f"%{stem}{next(self._numbers)}"

    def scope(self, latest: dict[str, str], count: int, depth: int) -> list[Statement]:
        """Allocate `count` buffers, work on them and on those of `latest`, and free them."""
        own = [self.name("b") for _ in range(count)]
        body = [Statement("alloc", [buffer]) for buffer in own]
        latest.update(dict.fromkeys(own, "%start"))
        for _ in range(self.rng.randint(1, 1 + depth)):
            body += self.step(latest, depth)
        if depth == 2:
            body += self.rng.choice((self.branch, self.loop))(latest, depth)
        for buffer in own:
            body += self.release(buffer, latest.pop(buffer))
        return body

    def step(self, latest: dict[str, str], depth: int) -> list[Statement]:
        kinds = [self.work, self.work, self.selected_work, self.host_use]
        kinds += [self.branch, self.loop, self.call] if depth else []
        kinds += [self.fan_out, self.nested_task] if self.dialect == "async" else []
        return self.rng.choice(kinds)(latest, depth)

    def launch(self, latest: dict[str, str], buffers: list[str], body: list[Statement]) -> Statement:
        after, token = list(dict.fromkeys(latest[buffer] for buffer in buffers)), self.name("t")
        latest.update(dict.fromkeys(buffers, token))
        return Statement("launch", [token], tokens=after, bodies=[body])

    def work(self, latest: dict[str, str], depth: int) -> list[Statement]:
        buffers = self.rng.sample(list(latest), self.rng.randint(1, 2))
        return [self.launch(latest, buffers, [Statement("use", buffers=buffers)])]

    def selected_work(self, latest: dict[str, str], depth: int) -> list[Statement]:
        buffers, chosen = self.rng.sample(list(latest), 2), self.name("s")
        select = Statement("select", [chosen], buffers, flag=self.rng.choice(FLAGS))
        return [select, self.launch(latest, buffers, [Statement("use", buffers=[chosen])])]

    def host_use(self, latest: dict[str, str], depth: int) -> list[Statement]:
        buffer = self.rng.choice(list(latest))
        return [Statement("wait", tokens=[latest[buffer]]), Statement("use", buffers=[buffer])]

    def nested_task(self, latest: dict[str, str], depth: int) -> list[Statement]:
        buffer = self.rng.choice(list(latest))
        inner = self.launch({buffer: "%start"}, [buffer], [Statement("use", buffers=[buffer])])
        return [self.launch(latest, [buffer], [inner, Statement("wait", tokens=inner.results[:])])]

    def fan_out(self, latest: dict[str, str], depth: int) -> list[Statement]:
        buffer, group = self.rng.choice(list(latest)), self.name("g")
        task = self.launch({buffer: "%start"}, [buffer], [Statement("use", buffers=[buffer])])
        loop = Statement("for", bodies=[[task, Statement("add", tokens=[*task.results, group])]], yields=[[]])
        return [Statement("group", [group]), loop, Statement("wait", tokens=[group])]

    def release(self, buffer: str, token: str) -> list[Statement]:
        free = Statement("free", buffers=[buffer])
        if self.rng.random() < 0.4:
            return [Statement("launch", [self.name("t")], tokens=[token], bodies=[[free]])]
        return [Statement("wait", tokens=[token]), free]

    def _region(self, holder: Statement, latest: dict[str, str], depth: int) -> None:
        holder.bodies.append(self.scope(latest, self.rng.randint(0, 1), depth - 1))
        holder.yields.append(list(latest.values()))

    def _with_results(self, holder: Statement, latest: dict[str, str]) -> list[Statement]:
        holder.results = [self.name("t") for _ in latest]
        latest.update(zip(list(latest), holder.results))
        return [holder]

    def branch(self, latest: dict[str, str], depth: int) -> list[Statement]:
        holder = Statement("if", flag=self.rng.choice(FLAGS))
        for _ in range(2):
            self._region(holder, dict(latest), depth)
        return self._with_results(holder, latest)

    def loop(self, latest: dict[str, str], depth: int, kind: str = "for") -> list[Statement]:
        holder = Statement(kind, buffers=list(latest), tokens=list(latest.values()))
        holder.parameters = [self.name("t") for _ in latest]
        self._region(holder, dict(zip(latest, holder.parameters)), depth)
        return self._with_results(holder, latest)

    def call(self, latest: dict[str, str], depth: int) -> list[Statement]:
        return self.loop(latest, depth, "call")


def _blocks(body: list[Statement]) -> Iterator[list[Statement]]:
    yield body
    for statement in body:
        for inner in statement.bodies:
            yield from _blocks(inner)


def _mutated(graph: Graph, rng: random.Random) -> Graph:
    """Lose one token, drop one wait or free before one. It tries a few times for a change that matters."""
    for _ in range(3):
        mutant = copy.deepcopy(graph)
        places = [(block, s) for block in _blocks(mutant.body) for s in block if s.tokens or any(s.yields)]
        block, statement = rng.choice(places)
        at = next(i for i, other in enumerate(block) if other is statement)
        if statement.kind == "wait" and block[at + 1 :] and block[at + 1].kind == "free":
            block[at : at + 2] = block[at + 1], statement
        elif statement.kind == "wait":
            del block[at]
        else:
            tokens = rng.choice([tokens for tokens in (statement.tokens, *statement.yields) if tokens])
            tokens[0 if statement.kind == "add" else rng.randrange(len(tokens))] = "%start"
        if mutant.has_fault():
            break
    return mutant


class Events:
    """The uses and frees of one run. Each has the set of those that must come before it, as bits."""

    def __init__(self, has_functions: bool = False) -> None:
        self.events: list[tuple[str, object, int]] = []
        self.has_functions = has_functions

    def note(self, kind: str, buffer: object, past: int) -> int:
        self.events.append((kind, buffer, past))
        return past | 1 << len(self.events) - 1

    def run(self, body: list[Statement], env: dict[str, Any], past: int) -> int:
        """`past` is what has happened for the thread that runs the body. Gives that at its end."""
        for s in body:
            if s.kind in ("use", "free"):
                for buffer in s.buffers:
                    past = self.note(s.kind, env[buffer], past)
            elif s.kind == "wait":
                past = _union(past, s.tokens, env)
            elif s.kind == "launch":
                start = _union(past, s.tokens, env)
                env[s.results[0]] = self.note("end", None, self.run(s.bodies[0], env, start))
                if self.has_functions and _is_one_op(s) and start == past:  # the call has nothing to wait for
                    past = env[s.results[0]]
            elif s.bodies:
                past = self._run_regions(s, env, past)
            elif s.kind == "add":
                env[s.tokens[1]] |= env[s.tokens[0]]
            elif s.kind == "select":
                env[s.results[0]] = env[s.buffers[0 if env[s.flag] else 1]]
            else:
                env[s.results[0]] = object() if s.kind == "alloc" else 0
        return past

    def _run_regions(self, s: Statement, env: dict[str, Any], past: int) -> int:
        tokens = [env[token] for token in s.tokens]
        for side in [0] * env["%n"] if s.kind == "for" else [int(s.kind == "if" and not env[s.flag])]:
            env.update(zip(s.parameters, tokens))
            past = self.run(s.bodies[side], env, past)
            tokens = [env[token] for token in s.yields[side]]
        env.update(zip(s.results, tokens))
        return past

    def some_schedule_fails(self) -> bool:
        """Try each order of each buffer's events that the tokens allow. Orders with the same past are one."""
        for buffer in {buffer for _, buffer, _ in self.events if buffer}:
            own = {1 << i: event for i, event in enumerate(self.events) if event[1] == buffer}
            seen, unexplored, mask = {0}, [0], sum(own)
            while unexplored:
                done = unexplored.pop()
                ready = [bit for bit, event in own.items() if not bit & done and not event[2] & mask & ~done]
                if any(own[bit][0] == "free" and done | bit != mask for bit in ready):
                    return True
                later = [done | bit for bit in ready]
                unexplored += (state for state in later if state not in seen)
                seen.update(later)
        return False


def _is_one_op(launch: Statement) -> bool:
    return [s.kind for s in launch.bodies[0]] in (["use"], ["free"])


def _union(past: int, tokens: list[str], env: dict[str, Any]) -> int:
    for token in tokens:
        past |= env[token]
    return past


class _Printer:
    def __init__(self, dialect: str, late: Collection[str] = ()) -> None:
        self._late, self._has_functions = late, dialect == "async.func"
        self.is_gpu, self.functions = dialect == "gpu", list[str]()
        self._loops = itertools.count()
        self.token = "!gpu.async.token" if self.is_gpu else "!async.token"

    def module(self, body: list[Statement]) -> str:
        main = self.function("@f(%p: i1, %q: i1, %n: index)", body, "return")
        return "\n".join([*self.functions, main]) + "\n"

    def function(self, signature: str, body: list[Statement], end: str, dialect: str = "func") -> str:
        constants = [f"%c{i} = arith.constant {i} : index" for i in (0, 1)] + [
            "%x = arith.constant 1.0 : f32"
        ]
        return "\n".join([f"{dialect}.func {signature} {{", *constants, *self.block(body), end, "}"])

    def block(self, body: list[Statement]) -> list[str]:
        lines = (getattr(self, f"_{s.kind}")(s) for s in body)
        return [f"{', '.join(s.results)} = {line}" if s.results else line for s, line in zip(body, lines)]

    def _types(self, count: int) -> str:
        return ", ".join([self.token] * count)

    def _end(self, name: str, tokens: list[str]) -> str:
        return f"{name} {', '.join(tokens)} : {self._types(len(tokens))}" if tokens else name

    def _braced(self, s: Statement, side: int) -> str:
        return "\n".join(["{", *self.block(s.bodies[side]), self._end("scf.yield", s.yields[side]), "}"])

    def _alloc(self, s: Statement) -> str:
        return f"{'gpu' if self.is_gpu else 'memref'}.alloc() : {BUFFER}"

    def _select(self, s: Statement) -> str:
        return f"arith.select {s.flag}, {', '.join(s.buffers)} : {BUFFER}"

    def _use(self, s: Statement, how: str = "") -> str:
        first = s.buffers[0]
        if len(s.buffers) == 2:
            name, separator = ("gpu.memcpy", ",") if self.is_gpu else ("memref.copy", " to")
            return f"{name} {how} {', '.join(s.buffers)} : {BUFFER}{separator} {BUFFER}"
        if self.is_gpu:
            return f"gpu.memset {how} {first}, %x : {BUFFER}, f32"
        return f"memref.store %x, {first}[%c0] : {BUFFER}"

    def _free(self, s: Statement, how: str = "") -> str:
        return f"{'gpu' if self.is_gpu else 'memref'}.dealloc {how} {s.buffers[0]} : {BUFFER}"

    def _wait(self, s: Statement) -> str:
        token = s.tokens[0]
        if self.is_gpu:
            return f"gpu.wait [{token}]"
        return f"async.await_all {token}" if token[1] == "g" else f"async.await {token} : !async.token"

    def _launch(self, s: Statement) -> str:
        after, body = f"[{', '.join(s.tokens)}]" if s.tokens else "", s.bodies[0]
        if self._has_functions and _is_one_op(s):
            return self._async_call(s)
        if not self.is_gpu:
            delay = [_SLEEP.format(s.results[0][1:])] if s.results[0] in self._late else []
            return "\n".join([f"async.execute {after} {{", *delay, *self.block(body), "async.yield", "}"])
        return getattr(self, f"_{body[0].kind}")(body[0], f"async {after}") if body else "gpu.wait async"

    def _async_call(self, s: Statement) -> str:
        given = dict.fromkeys(s.tokens, self.token) | dict.fromkeys(s.bodies[0][0].buffers, BUFFER)
        name, parameters = f"@{s.results[0][1:]}", ", ".join(map(": ".join, given.items()))
        body = [*(Statement("wait", tokens=[token]) for token in s.tokens), *s.bodies[0]]
        self.functions.append(
            self.function(f"private {name}({parameters}) -> {self.token}", body, "return", "async")
        )
        return f"async.call {name}({', '.join(given)}) : ({', '.join(given.values())}) -> {self.token}"

    def _group(self, s: Statement) -> str:
        return "async.create_group %n : !async.group"

    def _add(self, s: Statement) -> str:
        return f"async.add_to_group {', '.join(s.tokens)} : !async.token"

    def _if(self, s: Statement) -> str:
        sides = f"{self._braced(s, 0)} else {self._braced(s, 1)}"
        return f"scf.if {s.flag} -> ({self._types(len(s.results))}) {sides}"

    def _for(self, s: Statement) -> str:
        pairs = ", ".join(f"{name} = {token}" for name, token in zip(s.parameters, s.tokens))
        carried = f"iter_args({pairs}) -> ({self._types(len(s.tokens))})" if pairs else ""
        return f"scf.for %i{next(self._loops)} = %c0 to %n step %c1 {carried} {self._braced(s, 0)}"

    def _call(self, s: Statement) -> str:
        shared = {"%p": "i1", "%q": "i1", "%n": "index", "%start": self.token} | dict.fromkeys(
            s.buffers, BUFFER
        )
        types, results = [*shared.values(), *[self.token] * len(s.tokens)], self._types(len(s.results))
        parameters = ", ".join(f"{name}: {type_}" for name, type_ in zip([*shared, *s.parameters], types))
        name, end = f"@{s.results[0][1:]}", self._end("return", s.yields[0])
        self.functions.append(self.function(f"private {name}({parameters}) -> ({results})", s.bodies[0], end))
        return f"func.call {name}({', '.join([*shared, *s.tokens])}) : ({', '.join(types)}) -> ({results})"

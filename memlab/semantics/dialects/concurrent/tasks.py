"""The `async` dialect, and the coroutines that `--async-to-async-runtime` makes of it."""

from __future__ import annotations

from memlab.semantics.definition import PURE, YIELD, Definition, Ops
from memlab.semantics.model import GLOBAL, Contract, RegionFlow

EXECUTE, AWAIT, AWAIT_ALL = "async.execute", "async.await", "async.await_all"
ADD_TO_GROUP = "async.add_to_group"
CREATE, STORE, LOAD = "async.runtime.create", "async.runtime.store", "async.runtime.load"
RESUME, SUSPEND, END = "async.runtime.resume", "async.coro.suspend", "async.coro.end"
SET_AVAILABLE, SET_ERROR = "async.runtime.set_available", "async.runtime.set_error"
IS_ERROR, AWAIT_AND_RESUME = "async.runtime.is_error", "async.runtime.await_and_resume"
FUNC, CALL, RETURN = "async.func", "async.call", "async.return"
# Marks the task that stands for the body of an `async.func`.
EAGER = "memlab.eager"
# The successor of a suspension at which the coroutine goes on.
RESUMED = 1

# A buffer that comes out of an `!async.value` is the one that went in, which both engines keep with it.
_UNWRAPS = Contract(fresh="all", allocator=GLOBAL)

OPS: Ops = {
    "execute": Contract(
        regions=RegionFlow("once", "segment 1", scopes_stack=True), signals="all", after="all"
    ),
    "yield": YIELD,
    "await": _UNWRAPS._replace(awaits=0),
    "await_all runtime.await runtime.await_and_resume": Contract(awaits=0),
    "add_to_group runtime.add_to_group": Contract(after=0, joins=1),
    "runtime.load": _UNWRAPS,
    "create_group runtime.create_group runtime.create runtime.store runtime.resume": PURE,
    "runtime.set_available runtime.set_error runtime.is_error runtime.num_worker_threads": PURE,
    "runtime.add_ref runtime.drop_ref": PURE,
    "coro.id coro.begin coro.save coro.free coro.end": PURE,
    "coro.suspend": Definition(PURE, only_successor=RESUMED),
}
DIALECTS = {"async": OPS}

"""Rewrites the followed form of a module, so that three constructs are made of ops that the engines know.

An `async.func` is a function whose body is a task. A private variable of OpenMP is a stack buffer.
A parallel region of which one thread runs all is a region that runs once, and so is a `single` or `master`
that only one thread can meet.
"""

from __future__ import annotations

from collections.abc import Sequence

from memlab.ir import Module, Op, Symbols, Type, Value, attributes
from memlab.ir.copying import copy_module
from memlab.ir.nodes import SEGMENTS
from memlab.ir.symbols import has_body, is_private, references, signature
from memlab.semantics.dialects.concurrent import omp, tasks

_TOKEN = Type("!async.token")
_BY_ONE_THREAD = ("omp.single", "omp.master")
_BY_EVERY_THREAD = ("arith.constant", "llvm.mlir.constant", "omp.barrier", "omp.terminator")
# Where the private variables are among the groups of operands, by the op and the number of its groups.
_PRIVATE_GROUP = {(omp.TASK, 9): 7, (omp.PARALLEL, 6): 4, ("omp.single", 4): 3}


def plain_form(module: Module) -> Module:
    """A copy under the same ids, or the module itself if it has none of these constructs."""
    names = (tasks.FUNC, omp.PRIVATIZER)
    ops = module.walk()
    if _met_by_one_thread(ops) or any(
        op.name in names or (op.name == omp.PARALLEL and _only_work(op)) for op in ops
    ):
        _make_plain((module := copy_module(module)).walk())
    return module


def _make_plain(ops: Sequence[Op]) -> None:
    symbols, alone = Symbols(), _met_by_one_thread(ops)
    for op in ops:
        if op.name == tasks.CALL and (callee := symbols.callee(op)) and has_body(callee):
            op.become("func.call", op.properties)
        elif op.name == tasks.FUNC and has_body(op):
            _as_function_with_a_task(op)
        elif op.dialect == "omp" and op.attr("private_syms"):
            _allocate_private_variables(op, symbols)
    named = {symbols.lookup(op, name) for op in ops if op.dialect == "omp" for name in references(op)}
    for op in ops:
        if op.name == omp.PRIVATIZER and op not in named:
            op.block.ops.remove(op)
        elif op.name == omp.PARALLEL and (work := _only_work(op)):
            _unwrap(work)
            op.become(omp.ONE_THREAD)
    for work in alone:
        _unwrap(work)


def _unwrap(work: Op) -> None:
    at, inner = work.block.ops.index(work), work.blocks[0].ops[:-1]
    if work.name == "omp.single" and work.attr("nowait") is None:
        inner.append(_like(work, "omp.barrier", []))
    work.block.set_ops([*work.block.ops[:at], *inner, *work.block.ops[at + 1 :]])


def _met_by_one_thread(ops: Sequence[Op]) -> list[Op]:
    """The `single`s and `master`s of a program that starts no threads, and is entered only at @main."""
    found = [op for op in ops if op.name in _BY_ONE_THREAD and not op.operands and len(op.blocks) == 1]
    if not found or any(op.name in (omp.PARALLEL, "omp.teams", tasks.EXECUTE, tasks.FUNC) for op in ops):
        return []
    functions = [op for op in ops if op.attr("function_type") and has_body(op)]
    return found if [f.symbol for f in functions if not is_private(f)] == ["main"] else []


def _like(cause: Op, name: str, operands: list[Value], *types: Type, properties: str = "") -> Op:
    op = Op(name, operands, properties)
    op.id, op.line, op.column, op.location = cause.id, cause.line, cause.column, cause.location
    for type_ in types:
        op.add_result(type_, operands[0].name if operands else "")
    return op


def _as_function_with_a_task(function: Op) -> None:
    body, given = function.regions[0], signature(function)[1]
    values = [type_ for type_ in given if type_ is not _TOKEN]
    task = _like(function, tasks.EXECUTE, [], _TOKEN, *values)
    task.set_attr(SEGMENTS, attributes.array([0, 0], "i32"))
    task.attributes = tasks.EAGER
    inner, (first, *rest) = task.add_region(), body.blocks
    inner.add_block().set_ops(first.ops)
    inner.blocks += rest
    for block in inner.blocks:
        block.region = inner
        if block.ops[-1].name == tasks.RETURN:
            block.ops[-1].become("async.yield")
    body.blocks = [first]
    first.set_ops([task, _like(function, "func.return", task.results[_TOKEN not in given :])])
    function.become("func.func", function.properties)


def _only_work(team: Op) -> Op | None:
    work = [op for block in team.blocks for op in block.ops if op.name not in _BY_EVERY_THREAD]
    if len(team.blocks) != 1 or team.arguments or len(work) != 1 or work[0].name not in _BY_ONE_THREAD:
        return None
    return None if work[0].operands or len(work[0].blocks) != 1 else work[0]


def _allocate_private_variables(op: Op, symbols: Symbols) -> None:
    """A firstprivate variable is read where the construct is met, and written where its region begins."""
    groups, entry = op.segments(), op.blocks[0]
    number = _PRIVATE_GROUP.get((op.name, len(groups)))
    privatizers = [symbols.lookup(op, name) for name in references(op)]
    if number is None or not len(privatizers) == len(groups[number]) == len(entry.args):
        return
    variables = [
        (p, value) for p, value in zip(privatizers, groups[number]) if p and _is_plain(p, value.type)
    ]
    if len(variables) < len(privatizers):
        return
    before, within = list[Op](), list[Op]()
    for (privatizer, original), private in zip(variables, entry.args):
        within += _stack_slot(op, privatizer, private)
        slot = within[-1].results[0]
        for load, store, _ in (block.ops for block in privatizer.blocks):
            before.append(_like(op, load.name, [original], load.results[0].type, properties=load.properties))
            within.append(_like(op, store.name, [before[-1].results[0], slot], properties=store.properties))
        for user in op.walk():
            user.operands = [slot if value is private else value for value in user.operands]
    groups[number], entry.args = [], []
    op.set_segments(groups)
    op.set_attr("private_syms", None)
    entry.set_ops([*within, *entry.ops])
    at = op.block.ops.index(op)
    op.block.set_ops([*op.block.ops[:at], *before, *op.block.ops[at:]])


def _is_plain(privatizer: Op, type_: Type) -> bool:
    """Whether it has no code but one load of the original and one store in the copy."""
    is_slot = (type_.is_memref and type_.shaped.element_count is not None) or type_ is Type("!llvm.ptr")
    if not is_slot or len(privatizer.regions) != 3 or privatizer.blocks != privatizer.regions[1].blocks[:1]:
        return False
    for block in privatizer.blocks:
        kinds = [op.name.partition(".")[2] for op in block.ops]
        if kinds != ["load", "store", "yield"] or block.ops[0].dialect not in ("llvm", "memref"):
            return False
        (original, copy), (load, store, end) = block.args, block.ops
        return [load.operands, store.operands, end.operands] == [[original], [*load.results, copy], [copy]]
    return True


def _stack_slot(cause: Op, privatizer: Op, private: Value) -> list[Op]:
    if private.type.is_memref:
        ops = [_like(cause, "memref.alloca", [], private.type)]
        ops[0].set_attr(SEGMENTS, attributes.array([0, 0], "i32"))
    else:
        one = _like(cause, "llvm.mlir.constant", [], Type("i64"), properties="value = 1 : i64")
        element = f"elem_type = {privatizer.attr('type')}"
        ops = [one, _like(cause, "llvm.alloca", one.results[:], private.type, properties=element)]
    slot = ops[-1].results[0]
    slot.id, slot.name = private.id, private.name
    return ops

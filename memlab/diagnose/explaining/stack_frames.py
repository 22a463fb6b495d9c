"""Maps the frames of a native stack to ops, and weighs how well a fault fits a reported error."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from memlab.diagnose.explaining.report_formats import ALLOCATED, FAULTING, FREED, VALGRIND, StackFrame
from memlab.diagnose.explaining.sanitizer_reports import ReportedError
from memlab.interpreter.records.faults import Fault
from memlab.ir import Op
from memlab.ir.syntax import STRING, unquote
from memlab.program import Program
from memlab.semantics import Role
from memlab.semantics.flow import enclosing_function

_FILE_POSITION = re.compile(rf"({STRING}):(\d+):(\d+)")
_NATIVE_SOURCE = re.compile(r"\.(?:c|cc|cpp|cxx|h|hpp|inc|S|rs)$")
_C_WRAPPER = "_mlir_ciface_"
# Lowering asks for this much more than a buffer needs, at most, to align it.
_MOST_PADDING = 4096


class MappedFrame(NamedTuple):
    """`stack` is faulting, freed or allocated. `op` is None if the function has no op on that line."""

    stack: str
    frame: StackFrame
    op: Op | None


class Fit(NamedTuple):
    """How a fault agrees with an error. Greater is better."""

    lines: int  # stacks whose innermost frame is on the fault's op
    functions: int  # stacks whose innermost frame is in that op's function
    size: bool
    callers: int
    stacks_with_lines: int
    stacks_with_names: int

    @property
    def by_lines(self) -> bool:
        """Whether most stacks agree by line. Not all must, since a compiler may fold a load into its user."""
        return self.by_functions and 2 * self.lines > self.stacks_with_lines > 0

    @property
    def by_functions(self) -> bool:
        return self.functions == self.stacks_with_names


class FrameMap:
    def __init__(self, program: Program) -> None:
        self._program = program.followed
        self._names = {function.symbol or "" for function in program.functions}

    def function_of(self, frame: StackFrame) -> str:
        """The function of the program that a frame is in, or "". A driver has to rename `@main`."""
        if _NATIVE_SOURCE.search(frame.file) or frame.function.startswith((_C_WRAPPER, "__libc_")):
            return ""
        name = re.sub(r"\.(?:part|isra|constprop|cold|llvm)\b.*", "", frame.function)
        if own := {name, name.removesuffix("_kernel")} & self._names:  # outlining names a launch's body so
            return max(own)
        is_renamed_main = re.fullmatch(r"\w+_main|main_\w+", name) or (
            frame.file.endswith(".mlir") and name == "entry"
        )
        return "main" if is_renamed_main and "main" in self._names else ""

    def own_frames(self, stack: Sequence[StackFrame]) -> list[StackFrame]:
        """The frames that are, or claim to be, of MLIR code."""
        own = [frame for frame in stack if frame.file.endswith(".mlir") or self.function_of(frame)]
        # The last `main` is the C driver's if the program's own came before it.
        is_driver = own[-1:] and own[-1].function == "main" and not own[-1].line
        return own[:-1] if is_driver and any(self.function_of(f) == "main" for f in own[:-1]) else own

    def foreign_functions(self, error: ReportedError) -> list[str]:
        """The functions that the report places in an MLIR file and that the program lacks."""
        frames = (frame for stack in error.stacks.values() for frame in self.own_frames(stack))
        return list(dict.fromkeys(f.function for f in frames if f.function and not self.function_of(f)))

    def is_of_this_file(self, error: ReportedError) -> bool:
        """Whether something other than a line ties the error to the program."""
        frames = [frame for stack in error.stacks.values() for frame in self.own_frames(stack)]
        name = os.path.basename(self._program.name)
        return any(
            os.path.basename(f.file) == name or self.function_of(f) not in ("", "main") for f in frames
        )

    @cached_property
    def _by_line(self) -> dict[int, list[Op]]:
        found: dict[int, list[Op]] = {}
        for op in self._program.module.walk():
            for line in dict.fromkeys(line for _, line, _ in _positions(op)):
                found.setdefault(line, []).append(op)
        return found

    def _function_around(self, op: Op) -> str:
        return enclosing_function(op, self._program.contracts).symbol or ""

    def _is_at(self, op: Op, frame: StackFrame) -> bool:
        file = os.path.basename(frame.file)
        return any(
            line == frame.line and frame.column in (0, column) and own_file in ("", file)
            for own_file, line, column in _positions(op)
        )

    def mapped(self, error: ReportedError, fault: Fault | None) -> list[MappedFrame]:
        """The error's frames within the program. With a fault, the innermost ones are its ops."""
        found = []
        for name, stack in error.stacks.items():
            for depth, frame in enumerate(self.own_frames(stack)):
                op = ops_of(fault).get(name) if fault and depth == 0 else None
                found.append(MappedFrame(name, frame, op or self._op_at(frame, name, depth)))
        return found

    def _op_at(self, frame: StackFrame, stack: str, depth: int) -> Op | None:
        def suits(op: Op) -> bool:
            effects = self._program.contracts.effects(op)
            if depth:
                return effects.role is Role.CALL
            accesses = effects.reads + effects.writes if stack == FAULTING else ()
            return bool(effects.fresh if stack == ALLOCATED else effects.frees + accesses)

        ops = (op for op in self._by_line.get(frame.line, ()) if self._is_at(op, frame))
        return max(
            (op for op in ops if self._function_around(op) == self.function_of(frame)),
            key=suits,
            default=None,
        )

    def fit(self, error: ReportedError, fault: Fault) -> Fit:
        lines = functions = with_lines = with_names = 0
        on_the_way = {self._function_around(call) for call in fault.call_stack}
        for name, op in ops_of(fault).items():
            frames = self.own_frames(error.stacks.get(name, ()))
            if op and op.attr("kernel"):  # a launch is at fault for what its kernel touches
                frames = [frame for frame in frames if self.function_of(frame) == self._function_around(op)]
            if frames:
                frame, function = frames[0], self.function_of(frames[0])
                if name == FAULTING and error.tool == VALGRIND:
                    # Valgrind may report a callee's first instructions at the line of the call.
                    op = next((call for call in fault.call_stack[-1:] if self._is_at(call, frame)), op)
                is_here = op is not None and self._is_at(op, frame)
                with_names += 1
                with_lines += bool(frame.line)
                lines += is_here
                # Without line information, an inlined function shows only as its caller.
                is_inlined = not frame.line and name == FAULTING and function in on_the_way
                functions += op is not None and (function == self._function_around(op) or is_inlined)
        outer = self.own_frames(error.stacks.get(FAULTING, ()))[1:]
        callers = sum(
            self._is_at(call, frame) + (self._function_around(call) == self.function_of(frame))
            for call, frame in zip(reversed(fault.call_stack), outer)
        )
        held = fault.allocation.bytes if fault.allocation else None
        size = error.size is None or not isinstance(held, int) or 0 <= error.size - held <= _MOST_PADDING
        return Fit(lines, functions, size, callers + (error.size == held), with_lines, with_names)


def ops_of(fault: Fault) -> dict[str, Op | None]:
    return {FAULTING: fault.op, FREED: fault.free_op, ALLOCATED: fault.allocation_op}


def _positions(op: Op) -> list[tuple[str, int, int]]:
    """Where the op stands in the program's file, and the places that its `loc(...)` names."""
    named = _FILE_POSITION.findall(op.location)
    return [("", op.line, op.column)] + [(os.path.basename(unquote(f)), int(n), int(c)) for f, n, c in named]

"""The exercise in which the learner places the frees. The checker marks it."""

from __future__ import annotations

from functools import cached_property

from memlab.course.answer_validation import require_only_frees_added
from memlab.course.base_exercise import BaseExercise
from memlab.course.buffers import buffers_of, require_contracts
from memlab.course.handout import ProgramLike, make_sheet, read_answer, sheet_text
from memlab.course.marks import CORRECT, REJECTED, UNDECIDED, WRONG, Mark
from memlab.course.trials import MOST_STEPS, inputs_in_words, small_inputs
from memlab.errors import InputError
from memlab.interpreter import Fault, RunResult, Witness
from memlab.interpreter.records import faults
from memlab.interpreter.records.result import SAFE
from memlab.interpreter.running import MAX_STEPS
from memlab.ir import Op
from memlab.passes.deallocation.faulty_input import FaultyInput
from memlab.program import Program
from memlab.semantics import HEAP, Role

_ADVICE = {
    faults.LEAK: "In that run, no free reaches it under any of its names.",
    faults.DOUBLE_FREE: "Two frees reach one allocation. Drop one, or guard it with a flag.",
    faults.USE_AFTER_FREE: "A free has to wait for the last use of every name that the buffer has.",
    faults.INVALID_FREE: "Free only what is owned on that path: no argument, stack buffer or global.",
    faults.ABI_VIOLATION: "The caller frees each result, so return a bufferization.clone in its place.",
}


class FreesExercise(BaseExercise):
    """`max_bytes` is the highest peak that an answer may have, or None. Work starts in `function`."""

    def __init__(self, source: ProgramLike, function: str | None, mend: bool, lean: bool) -> None:
        program = make_sheet(source, function, without_frees=not mend)
        require_contracts(program)
        if any(program.contracts.effects(op).role is Role.REALLOC for op in program.module.walk()):
            # A realloc hides a free that is the learner's to place.
            program = make_sheet(program.apply(f"expand-realloc=emit-deallocs={str(mend).lower()}").result)
        super().__init__("Mend the frees" if mend else "Place the frees", "", program)
        self._entry = function or "main"
        self._budgets = self._measure_solution() if lean else []
        self.max_bytes = max((peak for _, peak in self._budgets), default=None)
        if (untouched := self._judge(program)).correct:
            raise InputError("there is nothing to do: this program is safe as it stands")
        if not (mark := self.mark(self._solved)).correct:
            if mark.verdict == REJECTED:
                raise _no_exercise("its deallocation takes more than frees and flags")
            raise _no_exercise(mark.diagnostics[0].message)
        if beyond_frees := self._solved.check().faults:  # marking looks at lifetimes alone
            raise _no_exercise(beyond_frees[0].message)
        self.function = program.function(function) if function else _function_at_fault(program, untouched)
        budget = self._budget_in_words() if lean else ""
        clones = (
            "clones of results, "
            if program.check(leaks_pending=True, lifetimes_only=True).borrowed_returns
            else ""
        )
        verbs = "add, move and delete" if mend else "add"
        self.task = (
            f"Make it safe for all inputs{budget}. You may {verbs} frees, "
            f"{clones}i1 flags and the scf.if ops that test them. Leave the other ops as they are."
        )

    @cached_property
    def _solved(self) -> Program:
        try:
            return make_sheet(self.program, without_frees=True).deallocate().result
        except FaultyInput as error:
            raise _no_exercise(error.faults[0].message) from None

    def ready_frees(self, function: Op) -> list[tuple[str, str]]:
        """The name of each buffer of a function, with the op that would free it, be that right or wrong."""
        program, frees = self.program, []
        for value in buffers_of(function):
            names = (
                program.contracts.freeing_op(o.kind)
                for o in program.analysis.origins_of(value)
                if o.kind != HEAP
            )
            if (name := next(filter(None, names), None)) is None:
                text = f"memref.dealloc {value!r} : {value.type}"
            else:
                callee = f"func.call {name}" if name.startswith("@") else f'"{name}"'
                text = f"{callee}({value!r}) : ({value.type}) -> ()"
            frees.append((repr(value), text))
        return list(dict.fromkeys(frees))

    def solution(self) -> str:
        return sheet_text(self._solved)

    def mark(self, answer: str | Program | None) -> Mark:
        """`answer` is the whole program with its frees, as text or loaded."""
        if isinstance(program := read_answer(answer, self.program), Mark):
            return program
        try:
            require_only_frees_added(self.program, program)
        except InputError as error:
            return Mark(REJECTED, "This changes more than the frees.", diagnostics=error.diagnostics)
        return self._judge(program)

    def _judge(self, program: Program) -> Mark:
        result = program.check(lifetimes_only=True)
        if result.faults:
            # A leak is what every answer starts with, so a fault that the learner made comes first.
            fault = min(result.faults, key=lambda each: each.kind == faults.LEAK)
            return Mark(WRONG, _story(fault), diagnostics=fault.diagnostics(), fault=fault)
        if result.verdict != SAFE:
            doubts = [
                result.source.note(q, f"{q.reason}; to settle it, {q.remedy}") for q in result.questions
            ]
            summary = "The checker found neither a proof nor an input that fails. Try simpler conditions."
            return Mark(UNDECIDED, summary, diagnostics=doubts)
        proof = "Proved for all inputs: each buffer is freed once, after its last use."
        if self.max_bytes is None:
            return Mark(CORRECT, proof)
        for witness, budget in self._budgets:
            run = program.run(witness, lifetimes_only=True)
            if run.peak_bytes > budget:
                return self._wasteful(run, budget)
        return Mark(
            CORRECT, f"{proof} The peak is at most {self.max_bytes:,} bytes{self._when(self._budgets[0][0])}."
        )

    def _wasteful(self, run: RunResult, budget: int) -> Mark:
        held = [
            run.source.note(buffer.op, f"{buffer.value!r} is alive at the peak") for buffer in run.at_peak
        ]
        excess = f"{run.peak_bytes:,} bytes are alive at the peak{self._when(run.witness)}"
        summary = (
            f"It is safe, but {excess}, and {budget:,} are enough. Which of these buffers could go sooner?"
        )
        return Mark(WRONG, summary, diagnostics=list(dict.fromkeys(held)))

    def _measure_solution(self) -> list[tuple[Witness, int]]:
        """Small inputs, each with the peak that memlab's frees have on it. The highest comes first."""
        inputs = small_inputs(self._solved, self._solved.function(self._entry))
        steps = MOST_STEPS if len(inputs) > 1 else MAX_STEPS
        runs = [self._solved.run(witness, lifetimes_only=True, max_steps=steps) for witness in inputs]
        if all(run.verdict != SAFE for run in runs):
            runs = [self._solved.run(inputs[0], lifetimes_only=True)]
            if runs[0].verdict != SAFE:
                raise InputError(
                    f"the peak cannot be measured: {runs[0].reason or runs[0].faults[0].message}"
                )
        peaks = [(run.witness, run.peak_bytes) for run in runs if run.verdict == SAFE]
        if not any(peak for _, peak in peaks):
            raise InputError(
                f"the peak cannot be measured: on small inputs, @{self._entry} allocates nothing"
            )
        return sorted(peaks, key=lambda pair: -pair[1])

    def _budget_in_words(self) -> str:
        when = self._when(self._budgets[0][0])
        others = ", and no more than memlab's own frees need on other small inputs" if when else ""
        return f", with at most {self.max_bytes:,} bytes alive at once{when}{others}"

    def _when(self, witness: Witness) -> str:
        inputs = inputs_in_words(self.program.function(self._entry), witness)
        return f" when {inputs}" if inputs else ""


def _function_at_fault(program: Program, mark: Mark) -> Op:
    """The function that last had a name for the buffer with the fault."""
    if mark.fault and mark.fault.chain:
        return program.analysis.function_of(mark.fault.chain[-1].value)
    return program.functions[0]


def _no_exercise(why: str) -> InputError:
    return InputError(f"this program makes no exercise: {why}; Workbench(program) shows what the passes do")


def _story(fault: Fault) -> str:
    inputs = inputs_in_words(fault.entry, fault.witness) if fault.entry else ""
    run = f"Running @{fault.witness.entry}" + (f" with {inputs}" if inputs else "")
    kind = f"{'an' if fault.kind[0] in 'aeio' else 'a'} {fault.kind}"
    is_leak = fault.kind == faults.LEAK and fault.chain
    place = f"of {fault.chain[0].value!r}" if is_leak else f"on line {fault.line}"
    return f"{run} gives {kind} {place}. {_ADVICE.get(fault.kind, '')}".rstrip()

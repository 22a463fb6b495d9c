"""`buffer-deallocation-simplification`: MLIR's six canonicalizations and four origin-based patterns.

Each pattern works on a `_Dealloc`, not on IR, and the op is rebuilt once when none applies any more.
The examples omit types and write `dealloc` for `bufferization.dealloc`.
`%a` and `%b` are different allocations.

Before:
    %kept = dealloc (%a, %b) if (%true, %false) retain (%b)
After:
    dealloc (%a) if (%true)  // and %kept is false
"""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import Any

from memlab.analysis import Origins
from memlab.ir import Op, Value
from memlab.passes.deallocation.conditional_free import AliasIndex, Entry, parts_of
from memlab.passes.framework.builder import stem
from memlab.passes.framework.context import PassContext
from memlab.passes.framework.flags import FALSE, TRUE, Flag, Pending, any_of, flag_of
from memlab.semantics import GLOBAL, Role


class _Dealloc:
    """The operands of a dealloc, and a pending flag for each result. A pattern defines those it removes."""

    def __init__(self, entries: list[Entry], retained: list[Value]) -> None:
        self.entries = entries
        self.retained = retained
        self.results = [Pending() for _ in retained]

    def keep_retained(self, dropped: dict[int, Flag]) -> None:
        for j, meaning in dropped.items():
            self.results[j].meaning = meaning
        self.retained = [value for j, value in enumerate(self.retained) if j not in dropped]
        self.results = [result for j, result in enumerate(self.results) if j not in dropped]

    def also_true_if(self, j: int, flag: Flag) -> None:
        rest = Pending()
        self.results[j].meaning, self.results[j] = rest | flag, rest

    def drop_entries(self, dropped: set[int]) -> list[Value]:
        buffers = [self.entries[i][0] for i in sorted(dropped)]
        self.entries = [entry for i, entry in enumerate(self.entries) if i not in dropped]
        return buffers


def run(context: PassContext, erase_unused_allocations: bool = True) -> None:
    for function in context.functions:
        simplifier = _Simplifier(context, function, erase_unused_allocations)
        for op in context.ops_with_role(function, Role.CONDITIONAL_FREE):
            simplifier.simplify(op)


class _Simplifier:
    def __init__(self, context: PassContext, function: Op, erase_unused_allocations: bool) -> None:
        self._context = context
        self._function = function
        self._erase_unused_allocations = erase_unused_allocations
        self._op = function
        self._parts: list[_Dealloc] = []
        self._known_true: set[Pending] = set()

    def _origins(self) -> Origins:
        return self._context.analysis.origins(self._function)

    @cached_property
    def _uses(self) -> Counter[Value]:
        return Counter([operand for op in self._context.ops(self._function) for operand in op.operands])

    def _say(self, rule: str, sentence: str, **facts: Any) -> None:
        self._context.step(rule, self._op, sentence, **facts)

    def simplify(self, op: Op) -> None:
        context = self._context
        whole = _Dealloc(*parts_of(op, context.rewriter.current))
        results, steps_before = list(whole.results), len(context.steps)
        self._op, self._parts = op, [whole]
        for part in self._parts:
            self._apply_patterns(part)
        if len(context.steps) == steps_before:
            return
        build = context.before(op, context.steps[-1])
        for part in self._parts:
            if part.entries:
                for pending, value in zip(part.results, build.conditional_free(part.entries, part.retained)):
                    pending.meaning = flag_of(value)
        for old, flag in zip(op.results, results):
            context.rewriter.replace(old, build.flag(flag, stem(old)))
        context.erase(op, context.steps[-1])

    def _apply_patterns(self, part: _Dealloc) -> None:
        """Apply the patterns until none records a step."""
        steps, seen = self._context.steps, -1
        while seen < len(steps):
            seen = len(steps)
            self._skip_metadata_of_allocation(part)
            self._drop_never_freed(part)
            self._remove_unused_allocations(part)
            if part.retained or len(part.entries) != 1:
                self._merge_duplicate_entries(part)
                self._merge_duplicate_retained(part)
                self._drop_unrelated_retained(part)
                self._drop_entries_that_are_retained(part)
                self._settle_always_retained(part)
                self._split_unrelated_entries(part)
                self._erase_if_empty(part)
            if not part.entries:
                break

    def _is_allocation(self, value: Value) -> bool:
        effects = self._context.contracts.effects(value.op) if value.op else None
        return bool(
            effects and effects.fresh and effects.role is not Role.CALL and effects.allocator != GLOBAL
        )

    def _skip_metadata_of_allocation(self, part: _Dealloc) -> None:
        """Free an allocation directly, not through its base buffer.

        Before:
            %base, ... = memref.extract_strided_metadata %a
            dealloc (%base) if (%c)
        After:
            dealloc (%a) if (%c)
        """
        for i, (buffer, condition) in enumerate(part.entries):
            op = buffer.op
            if op and op.name == "memref.extract_strided_metadata" and self._is_allocation(op.operands[0]):
                part.entries[i] = (op.operands[0], condition)
                sentence = "{source} is no view, so it can be freed without taking its base."
                self._say("skip-extract-metadata-of-alloc", sentence, source=op.operands[0])

    def _drop_never_freed(self, part: _Dealloc) -> None:
        """Drop the buffers whose condition is false.

        Before:
            dealloc (%a, %b) if (%c, %false)
        After:
            dealloc (%a) if (%c)
        """
        if never := {i for i, (_, condition) in enumerate(part.entries) if condition is FALSE}:
            sentence = "The condition is always false for {buffers}, so there is nothing to free."
            self._say("erase-always-false-dealloc", sentence, buffers=part.drop_entries(never))

    def _remove_unused_allocations(self, part: _Dealloc) -> None:
        """Erase an allocation that only this op uses.

        Before:
            %a = memref.alloc()
            dealloc (%a, %b) if (%true, %c)
        After:
            dealloc (%b) if (%c)
        """
        if not self._erase_unused_allocations:
            return
        unused = {i for i, (buffer, _) in enumerate(part.entries) if self._is_used_only_here(buffer)}
        for buffer in part.drop_entries(unused) if unused else ():
            sentence = "Nothing but this free uses {buffer}, so neither is needed."
            self._say("remove-alloc-dealloc-pair-when-no-other-users", sentence, buffer=buffer)
            assert buffer.op is not None
            self._context.erase(buffer.op, self._context.steps[-1])

    def _is_used_only_here(self, buffer: Value) -> bool:
        op = buffer.op
        if not (op and self._is_allocation(buffer) and len(op.results) == 1 and self._uses[buffer] == 1):
            return False
        effects = self._context.contracts.effects(op)
        return not (effects.reads or effects.writes or effects.frees) and buffer in self._op.operands

    def _merge_duplicate_entries(self, part: _Dealloc) -> None:
        """List each buffer once, under any of its conditions.

        Before:
            dealloc (%a, %a) if (%c, %d)
        After:
            %either = arith.ori %c, %d
            dealloc (%a) if (%either)
        """
        conditions: dict[Value, list[Flag]] = {}
        for buffer, condition in part.entries:
            conditions.setdefault(buffer, []).append(condition)
        if repeated := [buffer for buffer, flags in conditions.items() if len(flags) > 1]:
            part.entries = [(buffer, any_of(flags)) for buffer, flags in conditions.items()]
            sentence = "Listing {buffers} once is enough, under either condition."
            self._say("remove-duplicate-dealloc-memrefs", sentence, buffers=repeated)

    def _merge_duplicate_retained(self, part: _Dealloc) -> None:
        """Retain each value once.

        Before:
            %k:2 = dealloc (%a) if (%c) retain (%r, %r)
        After:
            %k = dealloc (%a) if (%c) retain (%r)  // replaces both results
        """
        first: dict[Value, int] = {}
        repeats = {j: first[v] for j, v in enumerate(part.retained) if first.setdefault(v, j) != j}
        if repeats:
            sentence = "Retaining {buffers} once is enough."
            self._say(
                "remove-duplicate-retained-memrefs", sentence, buffers=[part.retained[j] for j in repeats]
            )
            part.keep_retained({j: part.results[earlier] for j, earlier in repeats.items()})

    def _erase_if_empty(self, part: _Dealloc) -> None:
        """Erase an op that lists no buffer.

        Before:
            %kept = dealloc retain (%r)
        After:
            %kept = arith.constant false
        """
        if not part.entries:
            part.keep_retained(dict.fromkeys(range(len(part.retained)), FALSE))
            self._say("erase-empty-dealloc", "No buffer is left to free, so the op goes.")

    def _matches(self, part: _Dealloc) -> list[dict[int, bool | None]]:
        index = AliasIndex(self._origins, part.retained)
        return [index.matches(buffer) for buffer, _ in part.entries]

    def _drop_unrelated_retained(self, part: _Dealloc) -> None:
        """Drop the retained values that cannot alias a listed buffer.

        Before:
            %kept = dealloc (%a) if (%c) retain (%b)
        After:
            dealloc (%a) if (%c)  // and %kept is false
        """
        related = {j for matches in self._matches(part) for j in matches}
        unrelated = [j for j in range(len(part.retained)) if j not in related] if part.entries else []
        for j in unrelated:
            why = self._origins().same_allocation(part.retained[j], part.entries[0][0])
            sentence = "{value} is none of the buffers to free and needs no retaining: {why}."
            self._say(
                "remove-retained-memrefs-guaranteed-to-not-alias", sentence, value=part.retained[j], why=why
            )
        part.keep_retained(dict.fromkeys(unrelated, FALSE))

    def _drop_entries_that_are_retained(self, part: _Dealloc) -> None:
        """Drop a buffer that must alias each retained value that it may alias.

        Before:
            %kept = dealloc (%a, %b) if (%c, %d) retain (%a)
        After:
            dealloc (%b) if (%d)  // and %kept is %c
        """
        conditions: dict[int, list[Flag]] = {}
        dropped = set()
        for i, matches in enumerate(self._matches(part)):
            if matches and all(matches.values()):
                dropped.add(i)
                for j in matches:
                    conditions.setdefault(j, []).append(part.entries[i][1])
                buffer, kept = part.entries[i][0], [part.retained[j] for j in matches]
                sentence = (
                    "{buffer} is retained as {kept}, so it is never freed here and its ownership passes on."
                )
                self._say("remove-dealloc-memrefs-contained-in-retained", sentence, buffer=buffer, kept=kept)
        for j, flags in conditions.items():
            part.also_true_if(j, any_of(flags))
        part.drop_entries(dropped)

    def _settle_always_retained(self, part: _Dealloc) -> None:
        """Make the result true for a retained value that must alias a buffer whose condition is true.

        Before:
            %kept = dealloc (%a, %maybe_a) if (%true, %c) retain (%a)
        After:
            dealloc (%maybe_a) if (%c) retain (%a)  // and %kept is true
        """
        certain = [
            (i, j)
            for i, matches in enumerate(self._matches(part))
            for j, same in matches.items()
            if same and part.entries[i][1] is TRUE
        ]
        for j in dict.fromkeys(j for _, j in certain if part.results[j] not in self._known_true):
            part.also_true_if(j, TRUE)
            self._known_true.add(part.results[j])
            sentence = "{value} is always a buffer that is owned here, so its result is true."
            self._say("retained-memref-aliasing-always-deallocated-memref", sentence, value=part.retained[j])
        if certain and self._known_true.issuperset(part.results):
            part.drop_entries({i for i, _ in certain})

    def _split_unrelated_entries(self, part: _Dealloc) -> None:
        """Give each buffer that cannot alias the others an op of its own.

        Before:
            dealloc (%a, %b) if (%c, %d)
        After:
            dealloc (%b) if (%d)
            dealloc (%a) if (%c)
        """
        if len(part.entries) < 2:
            return
        index = AliasIndex(self._origins, [buffer for buffer, _ in part.entries])
        alone = [i for i, (buffer, _) in enumerate(part.entries) if set(index.matches(buffer)) <= {i}]
        if len(alone) == len(part.entries):
            alone.pop()
        matches = self._matches(part)
        outcomes: dict[int, list[Flag]] = {}
        for i in alone:
            piece = _Dealloc([part.entries[i]], [part.retained[j] for j in matches[i]])
            self._parts.append(piece)
            for j, result in zip(matches[i], piece.results):
                outcomes.setdefault(j, []).append(result)
            sentence = "{buffer} is none of the other buffers, so it is freed by itself, with no comparison."
            self._say("split-dealloc-when-not-aliasing-any-other", sentence, buffer=part.entries[i][0])
        for j, flags in outcomes.items():
            part.also_true_if(j, any_of(flags))
        part.drop_entries(set(alone))

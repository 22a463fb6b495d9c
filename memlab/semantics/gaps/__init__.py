"""The ops whose effect on memory the engines do not follow. Each rules out "safe", in a check and in a run.

`RULES` lists the kinds. To have the engines follow one, teach them its meaning and then narrow its rule.
An op that takes or gives a buffer and has no contract is not listed here: see `Effects.known`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from memlab.ir import Op
from memlab.semantics.dialects import definition_of, llvm
from memlab.semantics.gaps.calls import (
    address_from_outside,
    call_of_unchecked_code,
    foreign_function,
    kernel_that_keeps,
    memory_function,
    second_return,
    startup_code,
)
from memlab.semantics.gaps.dialects import (
    async_op,
    beyond_pointers,
    marked_in_its_dialect,
    sparse_storage,
    sparse_tensor,
    use_before_allocation,
)
from memlab.semantics.gaps.gap import Gap, gives_buffers
from memlab.semantics.gaps.omissions import (
    contract_omits_a_type,
    lingers_without_an_end,
    op_without_contract,
    outgrows_default,
    unexplained_region_argument,
)
from memlab.semantics.gaps.survey import Survey
from memlab.semantics.model import Effects, Role
from memlab.semantics.resources import sparse
from memlab.semantics.table import (
    how_to_choose,
)

__all__ = ["RULES", "SCRIPT_DIALECTS", "Gap", "Gaps"]

# Their ops describe rewrites or dialects, and are no part of the program.
SCRIPT_DIALECTS = ("transform", "pdl", "pdl_interp", "irdl")


# The first rule that finds a gap at an op words it.
RULES: tuple[Callable[[Survey, Op, Effects], Gap | None], ...] = (
    sparse_tensor,
    marked_in_its_dialect,
    async_op,
    use_before_allocation,
    startup_code,
    foreign_function,
    call_of_unchecked_code,
    memory_function,
    second_return,
    address_from_outside,
    kernel_that_keeps,
    op_without_contract,
    outgrows_default,
    contract_omits_a_type,
    unexplained_region_argument,
)


class Gaps(Survey):
    """Finds the gaps of one module."""

    def at(self, op: Op) -> Gap | None:
        if choice := self.contracts.open_choice(op):
            reason = f"the contract of {op.attr('callee') or op.name} is still open"
            return Gap(op, reason, how_to_choose(choice), may_free=True, hides_buffers=gives_buffers(op))
        if sparse.is_followed(op) and op.name not in self.contracts.declared:
            return sparse_storage(self, op)
        if llvm.UNFOLLOWED in op.attributes:
            return beyond_pointers(op)
        effects = self.contracts.effects(op)
        if gap := lingers_without_an_end(self, op, effects):
            return gap
        if effects.declared and not op.regions and "@" not in op.properties and _has_plain_types(op):
            if definition_of(op).unfollowed:
                return marked_in_its_dialect(self, op, effects)
            is_by_default = effects.touches_buffers and op.name not in self.contracts.builtin
            return outgrows_default(self, op, effects) if is_by_default else None
        return next((gap for rule in RULES if (gap := rule(self, op, effects))), None)

    def everywhere(self) -> list[Gap]:
        """The gaps in order of appearance, less those within the regions of another."""
        found, work = [], [(self.root, False)]
        while work:
            op, in_function = work.pop()
            if op.dialect in SCRIPT_DIALECTS or op.name in llvm.CONSTANT_DATA:
                continue
            if gap := self.at(op) or (None if in_function else self._outside_functions(op)):
                found.append(gap)
            elif op.regions:
                in_function |= self.contracts.effects(op).role is Role.FUNCTION
                work += [(inner, in_function) for block in op.blocks[::-1] for inner in block.ops[::-1]]
        return found

    def _outside_functions(self, op: Op) -> Gap | None:
        if not self.contracts.effects(op).touches_buffers:
            return None
        reason = f"{op.name} stands outside any function, where nothing is checked"
        return Gap(op, reason, "move it into a func.func")

    @cached_property
    def at_startup(self) -> Gap | None:
        """Code that runs with any entry point, though nothing calls it."""
        ops = (op for block in self.root.blocks for op in block.ops if op.name in llvm.STARTUP)
        return next(map(self.at, ops), None)


def _has_plain_types(op: Op) -> bool:
    types = (value.type for value in (*op.operands, *op.results))
    return not any(
        type_.is_tensor or (type_.is_of_a_dialect and not (type_.is_buffer and type_.is_raw))
        for type_ in types
    )

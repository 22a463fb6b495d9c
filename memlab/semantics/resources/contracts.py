"""The table of contracts for a module in which resources are buffers."""

from __future__ import annotations

from memlab.ir import Op
from memlab.semantics.model import Contract, Effects, Role
from memlab.semantics.resources import sparse
from memlab.semantics.selectors import buffers, positions
from memlab.semantics.table import Contracts


class ResourceContracts(Contracts):
    def _effects(self, op: Op) -> Effects:
        if op.name not in self.declared and (contract := sparse.contract_of(op)):
            return self._apply(contract, op, True)
        return super()._effects(op)

    def _apply(self, contract: Contract | None, op: Op, touches_buffers: bool) -> Effects:
        """A user's contract may speak of memrefs alone, so its op is taken to use each resource it takes."""
        effects = super()._apply(contract, op, touches_buffers)
        if not touches_buffers or not any(contract is declared for declared in self.declared.values()):
            return effects
        assert contract
        taken = tuple(i for i, value in enumerate(op.operands) if value.type.is_buffer)
        named = {*effects.reads, *effects.writes, *effects.frees, *(source for _, source in effects.views)}
        named.update(source for _, sources in effects.aliases for source in sources)
        others = tuple(i for i in taken if op.operands[i].type.is_resource and i not in named)
        if effects.role not in (Role.PLAIN, Role.CALL) or contract.regions:
            others = ()
        changed = tuple(i for i in others if i not in effects.captures)
        effects = effects._replace(reads=effects.reads + others, writes=effects.writes + changed)
        handles = [i for i in positions(contract.handles, op, op.results) if op.results[i].type.is_resource]
        if not handles or not taken:
            return effects
        explained = {*effects.fresh, *handles, *(result for result, _ in (*effects.views, *effects.aliases))}
        return effects._replace(
            contract=contract._replace(shifts=True),
            known=explained.issuperset(buffers("all", op, op.results)),
            aliases=(*effects.aliases, *((result, taken) for result in handles)),
        )

"""What each op does to the owners of its block. A contract's `deallocate` hook is handed the `BlockWalk`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from memlab.ir import Block, Op, Value
from memlab.passes.deallocation.conditional_free import Entry, parts_of
from memlab.passes.deallocation.ownership.actions import Action, Define, Note, Site
from memlab.passes.deallocation.ownership.facts import FunctionFacts
from memlab.passes.deallocation.ownership.state import Ledger, Loans, Merge, Owners
from memlab.passes.deallocation.ownership.transfer import compare, hand_over
from memlab.passes.framework import flags
from memlab.passes.framework.flags import FALSE, TRUE, Flag, Pending, any_of
from memlab.semantics import Role
from memlab.semantics.flow import Receiver

# A value that borrows from more owners than this takes over the dead ones, which keeps long chains linear.
_MOST_LOANS = 6


class _Indicators:
    """What a contract's `indicator` hook is given: for one owner, whether a value is its allocation."""

    def __init__(self, ledger: Ledger, owner: Value) -> None:
        self._ledger = ledger
        self._owner = owner

    def of(self, value: Value) -> Flag | None:
        return self._ledger.loans(value).get(self._owner, FALSE)

    def select(self, condition: Value, if_true: Flag | None, if_false: Flag | None) -> Flag | None:
        if if_true is None or if_false is None:
            return None
        return flags.select(flags.flag_of(condition), if_true, if_false)


class BlockWalk:
    def __init__(
        self,
        facts: FunctionFacts,
        block: Block,
        owners: Owners,
        leave: Callable[[BlockWalk, int, Flag | None], None],
    ) -> None:
        self.block = block
        self.owners = owners
        self.op, self.position = block.region.op, -1
        self.actions: list[Action] = []
        facts.plan.actions[block] = self.actions
        self._facts = facts
        self._ledger = facts.ledger
        self._leave = leave
        self._left: set[int] = set()
        self._last_use = facts.liveness.last_use[block]
        self._live_out = facts.liveness.live_out(block)

    def flag(self, value: Value) -> Flag:
        """An `i1` value as a flag, which takes `&`, `|` and `~`."""
        return flags.flag_of(value)

    def own(self, result: Value, when: Flag = TRUE) -> None:
        """This block must free a result of the op, if `when` holds."""
        if when is not FALSE and self._facts.allocator == self._facts.effects(self.op).allocator:
            self.owners[result] = when
            self._ledger.lend(result, {**self._ledger.loans(result), result: TRUE})
            sentence = "{buffer} is a new buffer from {op}, so this block owns it."
            self.actions.append(Note("own", self.op, sentence, {"buffer": result, "op": self.op.name}))

    def borrow(self, result: Value, *sources: Value) -> None:
        """A result may be the allocation of any of `sources`, which therefore live as long as it does."""
        loans: Loans = {owner: None for source in sources for owner in self._ledger.loans(source)}
        if hook := self._facts.effects(self.op).contract.indicator:
            conditions = ((owner, hook(self.op, _Indicators(self._ledger, owner))) for owner in loans)
            loans = {owner: condition for owner, condition in conditions if condition is not FALSE}
        self._lend([result], [loans])

    def give_up(self, operand: Value, when: Flag = TRUE) -> None:
        """The op frees an operand or takes it over, if `when` holds."""
        every = self._ledger.loans(operand)
        loans = {o: held for o, held in every.items() if self.dies_here(o) and TRUE in (when, held)}
        self._follow_free([owner for owner in every if owner not in loans], [(operand, when)], ())
        if when is not TRUE and loans and self._facts.scope.trusts_guards:
            self._facts.plan.doubtful_frees[self.op] = list(loans)
            self.owners.update(dict.fromkeys(loans, FALSE))
        elif when is not TRUE:
            self.owners.update({owner: self.owners[owner] & ~when for owner in loans})
        elif loans:
            dying = {owner: self.owners.pop(owner) for owner in loans}
            self.actions += hand_over(dying, [self._ledger.root(operand)], [loans], Site(self.op)).actions
            sentence = "The input frees {buffer} here, so no other free is needed on this path."
            self.actions.append(Note("already-freed", self.op, sentence, {"buffer": operand}))

    def leave(self, successor: int, when: Flag | None = None) -> None:
        """Plan the frees of one edge: before the branch under `when`, or without that on the edge."""
        if successor not in self._left:
            self._left.add(successor)
            self._leave(self, successor, when)

    def default(self) -> None:
        """Do what the op's contract says."""
        facts, op = self._facts, self.op
        effects = facts.effects(op)
        if op in facts.frees:
            self._user_frees(effects.role)
        if op in facts.flow.region_channels:
            return
        if effects.role is Role.CALL and not effects.declared:
            self._call()
            return
        # Buffers go first, because a token may refer to one that the same op allocates.
        for i, result in sorted(enumerate(op.results), key=lambda item: not item[1].type.is_buffer):
            if result in facts.flow.sources and result not in facts.origins.roots:
                edges = facts.flow.sources[result]
                self.borrow(result, *(edge.source for edge in edges if edge.kind != "memory"))
            facts.receive_loaded([result])
            if i in effects.fresh and facts.scope.manages(op):
                self.own(result)

    def dies_here(self, owner: Value) -> bool:
        """Whether this block holds the owner, and nothing after the current op needs it."""
        return owner in self.owners and not self._ledger.is_needed(owner, self._is_live)

    def receive(self, merge: Merge, receiver: Receiver) -> None:
        self._lend(receiver.values, self._facts.arrivals(merge, receiver, self.owners))

    def _is_live(self, value: Value) -> bool:
        return self._last_use.get(value, -1) > self.position or value in self._live_out

    def _user_frees(self, role: Role) -> None:
        op, freed = self.op, self._facts.frees[self.op]
        if role is Role.CONDITIONAL_FREE and len(freed) == 1 and not op.results:
            self.give_up(freed[0], self.flag(op.operands[1]))
        elif role is Role.CONDITIONAL_FREE:
            self._follow_free(self._lenders(freed), *parts_of(op, lambda value: value))
        elif self._facts.scope.always_frees(op):
            for value in freed:
                self.give_up(value)
        elif lenders := self._lenders(freed):
            self._facts.plan.doubtful_frees[op] = lenders

    def _lenders(self, values: Iterable[Value]) -> list[Value]:
        return list({owner: None for value in values for owner in self._ledger.loans(value)})

    def _follow_free(
        self, owners: Iterable[Value], entries: Sequence[Entry], spared: Sequence[Value]
    ) -> None:
        """Clear the flag of each owner, which stays in use, on the paths on which the op frees it."""
        followed, site = self._facts.scope.followed.get(self.op, ()), Site(self.op)
        for owner in owners:
            if owner not in followed or owner not in self.owners:
                self._facts.plan.doubtful_frees.setdefault(self.op, []).append(owner)
            elif (flag := self.owners[owner]) is not FALSE:
                freed = any_of(when & self._is(owner, value) for value, when in entries if when is not FALSE)
                freed &= ~any_of(self._is(owner, value) for value in spared)
                rest = flag & ~freed
                self.owners[owner] = left = _unless_constant(rest)
                sentence = "The input may free {buffer} here, so it is owned from here on only if {flag}."
                if left is FALSE:
                    sentence = "The input frees {buffer} here, so no other free is needed on this path."
                why = Note("maybe-freed", self.op, sentence, {"buffer": owner, "flag": left})
                self.actions.append(Define(site, left, rest, why) if isinstance(left, Pending) else why)

    def _is(self, owner: Value, value: Value) -> Flag:
        """Whether a value is an owner's allocation, at the current op."""
        same = self._ledger.loans(value).get(owner, FALSE)
        if same is None:
            action, same = compare(Site(self.op), owner, self.owners[owner], [self._ledger.root(value)])
            self.actions.append(action)
        return same

    def _lend(self, results: Sequence[Value], all_loans: Sequence[Loans]) -> None:
        """Record the loans of the current op's results."""
        crowded = [loans for result, loans in zip(results, all_loans) if len(loans) > _MOST_LOANS]
        if crowded and all(r.type.is_buffer for r, loans in zip(results, all_loans) if loans):
            self._take_over_dead_owners(results, all_loans)
        for result, loans in zip(results, all_loans):
            if loans:
                self._ledger.lend(result, loans)

    def _take_over_dead_owners(self, results: Sequence[Value], all_loans: Sequence[Loans]) -> None:
        lenders = (owner for loans in all_loans for owner in loans if owner.op is not self.op)
        dying = {owner: self.owners.pop(owner) for owner in lenders if self.dies_here(owner)}
        site = Site(self.op, after=True)
        handover = hand_over(dying, results, all_loans, site)
        self.actions += handover.actions
        for i, (result, loans) in enumerate(zip(results, all_loans)):
            for owner in dying:
                loans.pop(owner, None)
            loans.update({results[peer]: None for peer in handover.peers[i]})
            if handover.flags[i] is not FALSE:
                self._set_flag(result, self.owners.get(result, FALSE) | handover.flags[i], site)
                loans[result] = TRUE

    def _set_flag(self, result: Value, formula: Flag, site: Site) -> None:
        self.owners[result] = flag = _unless_constant(formula)
        if isinstance(flag, Pending):
            sentence = "{buffer} is owned from here on if {flag}."
            self.actions.append(
                Define(site, flag, formula, Note("own", self.op, sentence, {"buffer": result, "flag": flag}))
            )

    def _call(self) -> None:
        facts, op = self._facts, self.op
        callee = facts.scope.analysis.calls.callee.get(op)
        results = list(op.results)
        if callee is not None and callee in facts.scope.dynamic:
            all_loans = facts.arrivals(self._results_of(callee), Receiver(op, results), self.owners)
            for result in results:
                if result in self.owners:
                    sentence = "{callee} hands {buffer} to its caller" + (
                        "." if self.owners[result] is TRUE else " if {flag} holds."
                    )
                    words = {"callee": callee, "buffer": result, "flag": self.owners[result]}
                    self.actions.append(Note("own", op, sentence, words))
        else:
            all_loans = self._own_results_by_abi(callee)
        for result, loans in zip(results, all_loans):
            for edge in facts.flow.sources.get(result, ()):
                if edge.source.op is not op and edge.kind != "memory":
                    loans.update(dict.fromkeys(self._ledger.loans(edge.source)))
            loans.update({owner: None for owner in facts.stored_loans(result) if owner not in loans})
        self._lend(results, all_loans)

    def _results_of(self, callee: Op) -> Merge:
        plan = self._facts.plan_of(callee)
        if not plan.is_finished:  # a recursive call
            summary = self._facts.scope.analysis.summaries[callee]
            owning = [i for i, result in summary.results.items() if plan.allocator in result.kinds]
            plan.results.assume_anything(owning)
            for i in owning:
                plan.results.peers[i].update({peer: None for peer in owning if peer != i})
        return plan.results

    def _own_results_by_abi(self, callee: Op | None) -> list[Loans]:
        facts, op = self._facts, self.op
        all_loans: list[Loans] = []
        owned: list[Value] = []
        for i, result in enumerate(op.results):
            all_loans.append({})
            if not any(origin.kind == facts.allocator for origin in facts.flow.entries.get(result, ())):
                continue
            if not facts.scope.manages_result(op, callee, i):
                continue
            may_repeat = any(edge.source.op is op for edge in facts.flow.sources.get(result, ()))
            earlier = [
                other for other in owned if facts.origins.same_allocation(result, other).same is not False
            ]
            if may_repeat and earlier:
                action, is_repeat = compare(Site(op, after=True), result, TRUE, earlier)
                self.actions.append(action)
                self._set_flag(result, ~is_repeat, Site(op, after=True))
                all_loans[i].update(dict.fromkeys(earlier))
            else:
                self.owners[result] = TRUE
                sentence = "By the function-boundary ABI, the caller owns the result {buffer}."
                self.actions.append(Note("own", op, sentence, {"buffer": result}))
            all_loans[i][result] = TRUE
            owned.append(result)
        return all_loans


def _unless_constant(formula: Flag) -> Flag:
    """A flag to stand for the formula, so that it is computed once."""
    return formula if formula is TRUE or formula is FALSE else Pending()

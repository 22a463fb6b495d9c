"""Carries out the plans."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from memlab.ir import I1, Op, Value
from memlab.ir.graphs import reverse_postorder
from memlab.ir.syntax import quote
from memlab.passes.deallocation.companions import Routes
from memlab.passes.deallocation.conditional_free import emit_frees
from memlab.passes.deallocation.ownership.actions import (
    Action,
    Define,
    MakeOwned,
    Note,
    Plan,
    Release,
    Send,
    Site,
    Within,
)
from memlab.passes.deallocation.ownership.boundary import emit_copy
from memlab.passes.deallocation.ownership.resource_identity import Identities
from memlab.passes.deallocation.ownership.resource_views import ResourceViews
from memlab.passes.deallocation.ownership.scope import Scope
from memlab.passes.deallocation.ownership.state import Merge
from memlab.passes.framework.builder import Builder, stem
from memlab.passes.framework.flags import FALSE, TRUE, Flag, any_of, flag_of, settled
from memlab.passes.framework.signatures import extend_signature
from memlab.passes.framework.steps import Step
from memlab.semantics import HEAP
from memlab.semantics.flow import Sender, set_successor_operands, successor_operands


class Rewrite:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._context = scope.context
        self._routes = Routes(scope.context, scope.analysis, self._current)
        self._views = ResourceViews(self._routes)
        self._identities = Identities(self._routes)
        self._edge_branches: dict[tuple[Op, int | None], Op] = {}

    def apply(self, plans: Sequence[Plan]) -> None:
        ordered = {plan: _in_order(plan, plan.function, []) for plan in plans}
        for allocator in self._scope.allocators:
            batch = {plan.function: plan for plan in plans if plan.allocator == allocator}
            self._context.rewriter.flag_values.clear()
            for plan in batch.values():
                self._add_indicators(plan, batch)
            for plan in batch.values():
                for action in ordered[plan]:
                    self._apply(plan, action)
                self._complete_unreached_senders(plan, ordered[plan])
            self._routes.finish()
        for op in self._scope.dropped_frees:
            sentence = "No added free can complete this one on every path, so memlab places them all itself."
            self._context.erase(op, self._context.step("replace-free", op, sentence))

    def _merges(self, plan: Plan) -> list[Merge]:
        return [*plan.merges.values(), *([plan.results] if plan.function in self._scope.dynamic else [])]

    def _complete_unreached_senders(self, plan: Plan, actions: list[Action]) -> None:
        """Code that never runs must still pass as many values as its receiver takes."""
        sent = {action.sender.op for action in actions if isinstance(action, Send)}
        for merge in self._merges(plan):
            for sender in merge.channel.senders:
                if sender.op not in sent:
                    self._send(Send(merge, sender, [FALSE] * len(sender.values)))

    def _add_indicators(self, plan: Plan, batch: dict[Op, Plan]) -> None:
        if plan.function in self._scope.dynamic and (count := plan.results.owned.count(None)):
            extend_signature(plan.function, self._scope.analysis, results=[I1] * count)
        for merge in self._merges(plan):
            for receiver in merge.channel.receivers:
                for value in (receiver.values[i] for i in _dynamic_positions(merge)):
                    indicator = receiver.append(I1, f"?{stem(value)}_owned")
                    home = self._scope.analysis.function_of(value) if merge is plan.results else plan.function
                    batch[home].indicator(value).meaning = flag_of(indicator)
                for owner in _dynamic_owners(merge):
                    indicator = receiver.append(I1, f"?{stem(owner)}_owned")
                    if pending := plan.carried_indicators.get((receiver.owner, owner)):
                        pending.meaning = flag_of(indicator)

    def _step(self, note: Note) -> Step:
        return self._context.step(note.rule, note.op, note.sentence, **note.facts)

    def _apply(self, plan: Plan, action: Action) -> None:
        if isinstance(action, Send) and action.merge is plan.results:
            self._views.refuse_returning(plan.function, action)
        match action:
            case Note():
                self._step(action)
            case Release():
                self._release(plan, action)
            case Define(site, flag, formula, why):
                wish = f"{stem(why.facts['buffer'])}_owned"
                flag.meaning = flag_of(self._builder(site, self._step(why)).flag(formula, wish))
            case Send() if action.merge is not plan.results:
                self._send(action)
            case Send() if plan.function in self._scope.dynamic:
                owns_all = plan.function in self._scope.enforced and plan.allocator == HEAP
                sent = zip(action.sender.values, action.flags)
                flags = [TRUE if owns_all and value.type.is_buffer else flag for value, flag in sent]
                self._send(action._replace(flags=flags))
            case MakeOwned():
                self._make_owned(action)

    def _release(self, plan: Plan, action: Release) -> None:
        if settled(action.condition) is FALSE:
            for pending in action.kept:
                pending.meaning = FALSE
            return
        origins = self._scope.analysis.origins(plan.function)
        build = self._builder(action.site, self._step(action.why))
        buffer = action.buffer
        if any(value.type.is_resource or value in self._views for value in (buffer, *action.retained)):
            same = [self._identities.of(buffer, value) for value in action.retained]
            kept = [action.condition & flag for flag in same]
            if (condition := action.condition & ~any_of(same)) is not FALSE:
                for resource, when in self._views.resources(build, buffer, plan.allocator):
                    build.free_if(condition & when, resource, plan.allocator)
        elif plan.allocator == HEAP and all(value.type.is_memref for value in (buffer, *action.retained)):
            may_be_view = not origins.is_plain_allocation(buffer) and buffer not in action.retained
            entry = (build.base(buffer) if may_be_view else buffer, action.condition)
            kept = list(map(flag_of, build.conditional_free([entry], action.retained)))
        else:
            # bufferization.dealloc knows only memrefs on the heap, so other memory is freed directly.
            address = partial(self._unshifted_address, origins.shifted)
            entries = [(buffer, action.condition)]
            kept = emit_frees(build, entries, action.retained, lambda: origins, address, plan.allocator)
        for pending, flag in zip(action.kept, kept):
            pending.meaning = flag_of(build.flag(flag)) if flag.kind != "value" else flag

    def _unshifted_address(self, shifted: set[Value], build: Builder, buffer: Value) -> Value:
        if buffer in shifted:
            message = (
                f"{buffer!r} may be a shifted view, which only for heap memory can be traced at run time"
            )
            raise self._context.refusal(buffer, message)
        return build.address(buffer)

    def _send(self, action: Send) -> None:
        sender, dynamic = action.sender, _dynamic_positions(action.merge)
        for i, value in enumerate(sender.values):
            flag = settled(action.flags[i])
            if i in dynamic:
                state = (
                    "as owned" if flag is TRUE else "as borrowed" if flag is FALSE else "as owned if {flag}"
                )
                sentence = f"Ownership differs by path, so an i1 goes along: {{buffer}} is passed {state}."
                self._send_flag(action, value, flag, sentence)
            elif flag is TRUE:
                sentence = "{buffer} is passed on as owned, as on every path, so no flag is needed."
                self._context.step("pass-ownership", sender.op, sentence, buffer=value)
        for owner in _dynamic_owners(action.merge):
            sentence = "The input frees {buffer} on some paths, so an i1 says if it is still owned: {flag}."
            self._send_flag(action, owner, settled(action.carried.get(owner, FALSE)), sentence)

    def _send_flag(self, action: Send, buffer: Value, flag: Flag, sentence: str) -> None:
        sender = action.sender
        step = self._context.step("pass-indicator", sender.op, sentence, buffer=buffer, flag=flag)
        if action.empty_region is not None:
            sender = Sender(self._terminator(sender.op, action.empty_region, step), ())
        sender = self._current(sender)
        sender.append(self._context.before(sender.op, step).flag(flag, f"{stem(buffer)}_owned"))

    def _current(self, sender: Sender) -> Sender:
        branch = self._edge_branches.get((sender.op, sender.successor))
        return Sender(branch, sender.values, 0) if branch else sender

    def _make_owned(self, action: MakeOwned) -> None:
        op, position, owned = action.op, action.position, settled(action.owned)
        buffer = op.operands[position]
        if not action.clones:
            sentence = "The caller will free {buffer}, so an assertion checks that the function owns it."
            build = self._context.before(op, self._context.step("assert-owned", op, sentence, buffer=buffer))
            message = quote(f"Must have ownership of operand #{position}")
            build.op("cf.assert", [build.flag(owned)], f"msg = {message}")
            return
        sentence = "The caller will free what is returned, but {buffer} is borrowed" + (
            ", so a copy is returned." if owned is FALSE else " unless {flag}; then a copy is returned."
        )
        build = self._context.before(op, self._context.step("clone", op, sentence, buffer=buffer, flag=owned))
        if owned is FALSE:
            op.operands[position] = emit_copy(build, buffer)
        else:
            condition = build.flag(owned, f"{stem(buffer)}_owned")
            choice = build.choose(condition, lambda _: buffer, lambda inner: emit_copy(inner, buffer))
            op.operands[position] = choice.add_result(buffer.type, "?returned")

    def _builder(self, site: Site, step: Step) -> Builder:
        op = site.op
        if site.successor is not None:
            if (op, site.successor) not in self._edge_branches:
                self._edge_branches[op, site.successor] = self._split_edge(op, site.successor, step)
            op = self._edge_branches[op, site.successor]
        elif site.empty_region is not None:
            op = self._terminator(op, site.empty_region, step)
        return self._context.after(op, step) if site.after else self._context.before(op, step)

    def _terminator(self, op: Op, empty_region: int, step: Step) -> Op:
        region = op.regions[empty_region]
        if not region.blocks:
            block = region.add_block()
            self._context.builder(step, block.ops, block).op(op.regions[0].blocks[0].ops[-1].name)
        return region.blocks[0].ops[-1]

    def _split_edge(self, op: Op, successor: int, step: Step) -> Op:
        """Give one edge a block of its own for its frees, and return the branch that ends that block.

        Before:
            cf.cond_br %c, ^left, ^join(%r)
        After:
            cf.cond_br %c, ^left, ^edge
            ^edge:
              cf.br ^join(%r)
        """
        block = op.block.region.add_block()
        groups = successor_operands(op)
        branch = self._context.builder(step, block.ops, block).op("cf.br", groups[successor])
        branch.successors = [op.successors[successor]]
        groups[successor] = []
        set_successor_operands(op, groups)
        op.successors = [block if i == successor else old for i, old in enumerate(op.successors)]
        return branch


def _dynamic_positions(merge: Merge) -> dict[int, None]:
    return {i: None for i, owned in enumerate(merge.owned) if owned is None}


def _dynamic_owners(merge: Merge) -> list[Value]:
    return [owner for owner, owned in merge.carried.items() if owned is None]


def _in_order(plan: Plan, parent: Op, found: list[Action]) -> list[Action]:
    """The actions within an op, in an order in which each flag is made before it is used."""
    for region in parent.regions:
        for block in reverse_postorder(region):
            for action in plan.actions.get(block, ()):
                if isinstance(action, Within):
                    _in_order(plan, action.op, found)
                else:
                    found.append(action)
    return found

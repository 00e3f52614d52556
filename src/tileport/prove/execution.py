"""Runs a kernel's IR once, on symbols, and writes down its trace."""

import itertools
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tileport.prove.accesses import CARRIED_BY, READS, WRITES, Held, layout_of, transfer_of
from tileport.prove.allowances import HAS_SMALL_PRODUCTS, LARGEST_PRODUCT
from tileport.prove.findings import Place, Unmodelled
from tileport.prove.operations import Site, head_of, select
from tileport.prove.slicing import index_values
from tileport.prove.terms import (
    FALSE,
    TRUE,
    Term,
    all_of,
    any_of,
    apply,
    at_least,
    below,
    between,
    congruent,
    fits,
    ite,
    maximum,
    negated,
    number,
    quot,
    substitute,
    symbol,
    wrap,
)
from tileport.prove.trace import (
    FIRST_EPOCH,
    HINTS,
    Access,
    Barrier,
    Claim,
    Effect,
    Event,
    Fact,
    Hint,
    Index,
    Lane,
    Layout,
    Loop,
    Node,
    Storage,
    Tensor,
    Trace,
    corners,
    fresh_lanes,
    is_within,
    memory,
    scalar,
    tensors_of,
)
from tileport.prove.ttir import Block, Module, Operation, Value, bits_of, is_integer
from tileport.prove.turns import after_all_turns, takes_turns

WAIT_FOR_EARLIER_KERNEL = ("griddepcontrol.wait",)
START_NEXT_KERNEL = ("griddepcontrol.launch_dependents",)
_SIGNALS = {
    "griddepcontrol.wait; // dummy $0": WAIT_FOR_EARLIER_KERNEL,
    "tt.grid_dependency_wait": WAIT_FOR_EARLIER_KERNEL,
    "griddepcontrol.launch_dependents; // dummy $0": START_NEXT_KERNEL,
    "tt.grid_dependency_launch_dependents": START_NEXT_KERNEL,
}
_WAIT_FOR_STORES = "cp.async.bulk.wait_group 0; mov.u32 $0, 0;"
_BARRIERS = ("gpu.barrier", "ttg.barrier")
_LAYOUTS = ("tt.make_tensor_ptr", "tt.advance", "tt.make_tensor_descriptor")
_MOST_OPERATIONS = 400_000

Values = dict[Value, Held]


@dataclass
class _Scope:
    """The kernel, or the body of a loop."""

    events: list[Event]
    loops: tuple[Loop, ...] = ()
    count: int = 0  # of the loops in it so far
    turn: Term | None = None

    @property
    def iterations(self) -> Index:
        return (*(loop.iteration for loop in self.loops), *([] if self.turn is None else [self.turn]))


@dataclass
class _Carried:
    """One tensor that a loop hands from each iteration to the next."""

    first: Tensor
    node: Node
    step: Tensor | None = None  # what each iteration adds, if that is always the same
    wraps: bool = False
    fits: Term = TRUE
    current: Tensor = field(init=False)

    def __post_init__(self) -> None:
        self.current = self.node.tensor

    def after(self, count: Term) -> Tensor:
        first, step = self.first, self.step
        if step is None:
            return first

        def lane(index: Index) -> Term:
            value = first.at(index) + step.at(index) * count
            return wrap(value, bits_of(first.element)) if self.wraps else value

        return Tensor(first.element, first.shape, lane)


def execute(module: Module, arguments: Sequence[Held], storages: Mapping[str, Storage], *, is_original: bool) -> Trace:
    """Only the original's trace has facts, since only the original is taken to be sound."""
    execution = _Execution(module, storages, is_original)
    execution.call(module.kernel, arguments, TRUE)
    return execution.trace


class _Execution:
    def __init__(self, module: Module, storages: Mapping[str, Storage], is_original: bool) -> None:
        self._module, self._storages, self._is_original = module, storages, is_original
        self._indices = index_values(module) if is_original else set()
        self._used = {value for one in module.functions.values() for inner in one.walk() for value in inner.operands}
        self.trace = Trace()
        self._scope, self._epoch = _Scope(self.trace.events), FIRST_EPOCH
        self._calls: list[Operation] = []
        self._steps = itertools.count()

    def call(self, function: Operation, arguments: Sequence[Held], guard: Term) -> list[Held]:
        blocks = {block.label: block for block in function.regions[0]}
        entry = function.regions[0][0]
        values: Values = {}
        arrivals: dict[Block, list[tuple[Term, Sequence[Held]]]] = {entry: [(TRUE, arguments)]}
        returns: list[tuple[Term, Sequence[Held]]] = []
        for block in _in_order(entry, blocks):
            if (reached := any_of(condition for condition, _ in arrivals.get(block, ()))) is FALSE:
                continue
            passed = self._block(block, _merged(arrivals[block]), values, all_of([guard, reached]))
            end = block.operations[-1]
            if end.name == "tt.return":
                returns.append((reached, passed))
            elif end.name == "cf.br":
                arrivals.setdefault(blocks[end.successors[0]], []).append((reached, passed))
            elif end.name == "cf.cond_br" and len(passed) == 1:
                taken = _tensor(passed[0]).at()
                for label, condition in zip(end.successors, (taken, negated(taken)), strict=True):
                    arrivals.setdefault(blocks[label], []).append((all_of([reached, condition]), []))
            else:
                raise Unmodelled(f"the operation {end.name} is not modelled", self._place(end))
        return _merged(returns)

    def _block(self, block: Block, arguments: Sequence[Held], values: Values, guard: Term) -> list[Held]:
        """Returns the operands of its last operation."""
        values.update(zip(block.arguments, arguments, strict=True))
        *body, end = block.operations
        for operation in body:
            try:
                if next(self._steps) > _MOST_OPERATIONS:
                    raise Unmodelled("the kernel is too long")
                results = self._operation(operation, [values[one] for one in operation.operands], values, guard)
            except Unmodelled as unmodelled:
                unmodelled.place = unmodelled.place or self._place(operation)
                raise
            values.update(zip(operation.results, results, strict=True))
            for result, held in zip(operation.results, results, strict=True):
                if result in self._used or self._is_original:
                    self._note_hints(operation, "", held, guard)
        return [values[operand] for operand in end.operands]

    def _region(self, region: Sequence[Block], arguments: Sequence[Held], values: Values, guard: Term) -> list[Held]:
        if len(region) > 1:
            raise Unmodelled("a return from inside a loop is not modelled")
        return self._block(region[0], arguments, values, guard) if region else []

    def _place(self, operation: Operation) -> Place | None:
        """In the kernel itself, where its author will look."""
        return (self._calls[0] if self._calls else operation).place

    def _operation(self, operation: Operation, operands: list[Held], values: Values, guard: Term) -> Sequence[Held]:
        name, place = operation.name, self._place(operation)
        if name == "tt.call":
            self._calls.append(operation)
            results = self.call(self._module.functions[operation.callee], operands, guard)
            self._calls.pop()
            return results
        if name == "scf.if":
            taken = _tensor(operands[0]).at()
            arms = zip((taken, negated(taken)), operation.regions, strict=True)
            return _merged(
                [(c, self._region(arm, [], values, all_of([guard, c]))) for c, arm in arms if c is not FALSE]
            )
        if name in ("scf.for", "scf.while"):
            return self._loop(operation, operands, values, guard)
        if name in _LAYOUTS:
            return [layout_of(operation, operands)]
        if CARRIED_BY in operation.attributes:
            pointers = Tensor(operation.results[0].type.element, _tensor(operands[0]).shape, _tensor(operands[0]).at)
            pointers.carried_by = operation.attributes[CARRIED_BY].strip('"')
            return [pointers]
        if name in READS or name in WRITES:
            return self._access(operation, operands, guard)
        if _is_barrier(operation):
            before, self._epoch = self._epoch, self._new_epoch()
            waits = name not in _BARRIERS
            self._scope.events.append(Barrier(guard, place, waits, before, self._epoch, len(self._calls)))
            return [scalar("i32", number(0))] * len(operation.results)
        if name == "llvm.intr.assume":
            claim = Claim(_tensor(operands[0]).at(), guard, place)
            self._scope.events.append(claim)
            self._assume(guard, claim.condition)
            return []
        if name == "tt.print":
            return []
        if _is_effect(operation):
            return self._effect(operation, [_tensor(operand) for operand in operands], guard)
        if name == "ub.poison" and operation.results[0].type.holder:
            return [_undefined_layout(operation)]
        if name == "arith.select" and isinstance(operands[1], Layout):
            return _merged([(_tensor(operands[0]).at(), operands[1:2]), (TRUE, operands[2:])])

        def combiner(blanks: Sequence[Term]) -> list[Term]:
            block, count = operation.regions[0][0], len(self._scope.events)
            given = [scalar(value.type.element, blank) for value, blank in zip(block.arguments, blanks, strict=True)]
            indices, self._indices = self._indices, set()
            combined = self._region(operation.regions[0], given, values, guard)
            self._indices = indices
            if len(self._scope.events) > count:
                raise Unmodelled("a reduction whose function loops or touches memory is not modelled")
            return [_tensor(result).at() for result in combined]

        tensors, calls = [_tensor(one) for one in operands], tuple(self._calls)
        is_exact = any((calls, one) in self._indices for one in operation.results)
        return Site(operation, tensors, guard, self._scope.iterations, place, self.trace, is_exact, combiner).results()

    def _note_hints(self, operation: Operation, suffix: str, held: Held, guard: Term) -> None:
        """Those on what a loop carries are the loop's own attributes, with a suffix."""
        for kind in HINTS:
            if (text := operation.attributes.get(kind + suffix)) and isinstance(held, Tensor):
                amounts = tuple(map(int, re.findall(r"\d+", text.partition(" :")[0])))
                self.trace.hints.append(Hint(kind, amounts, held, guard, self._place(operation)))

    def _assume(self, guard: Term, claim: Term, allowance: str = "") -> None:
        if self._is_original and claim is not TRUE and guard is not FALSE:
            self.trace.facts[Fact(guard, claim, allowance)] = None

    def _new_epoch(self, *name: Hashable) -> Term:
        """One with a name is its partner's too. The others are paired once both traces are known."""
        name = name or ("original" if self._is_original else "port", next(self._steps))
        return apply(("epoch", name), "i64", *self._scope.iterations)

    def _effect(self, operation: Operation, operands: Sequence[Tensor], guard: Term) -> list[Tensor]:
        head = _SIGNALS.get(_assembly(operation) or operation.name)
        if head is None and any(result in self._used for result in operation.results):
            raise Unmodelled(f"the result of an impure {operation.name} is not modelled")
        before, self._epoch = self._epoch, self._new_epoch()
        effect = Effect(head or head_of(operation), operands, guard, self._place(operation), before, self._epoch)
        self._scope.events.append(effect)
        types = [result.type for result in operation.results]
        return [Tensor(t.element, t.shape, lambda _, t=t: apply(("undefined",), t.element)) for t in types]  # type: ignore[misc]

    def _access(self, operation: Operation, operands: Sequence[Held], guard: Term) -> list[Tensor]:
        transfer, place, before = transfer_of(operation, operands), self._place(operation), self._epoch
        element, shape = transfer.element, transfer.shape
        lanes: dict[Index, Lane] = {}

        def lane(index: Index) -> Lane:
            if index not in lanes:
                lanes[index] = is_live, address = transfer.lane(index)
                for name, condition in tensors_of(address).items() if self._is_original else ():
                    happens, storage = (
                        all_of([guard, is_within(index, shape), is_live, condition]),
                        self._storages[name],
                    )
                    self._assume(happens, storage.holds(address, access.size))
                    if storage.is_bool and element == "i8" and not access.writes:
                        self._assume(happens, between(0, memory(before, element, address), 2))
            return lanes[index]

        def loaded(index: Index) -> Term:
            is_live, address = lane(index)
            value = memory(before, element, address)
            self.trace.places.setdefault(value, place)
            return ite(is_live, value, transfer.fill(index))

        is_dead = transfer.operation == "store" and not transfer.descriptor
        if is_dead and transfer.lane(fresh_lanes(shape)).is_live is FALSE:
            return []
        if transfer.operation != "load":
            self._epoch = self._new_epoch()
        access = Access(transfer.operation, element, shape, lane, guard, place, self._scope.loops, before, self._epoch)
        access.values, access.descriptor, access.offsets = transfer.values, transfer.descriptor, transfer.offsets
        access.ordering, access.turn, access.carried_by = transfer.ordering, self._scope.turn, transfer.carried_by
        access.is_result_used = any(result in self._used for result in operation.results)
        self._scope.events.append(access)
        if not access.writes:
            return [Tensor(element, shape, loaded)]
        found = Tensor(element, shape, lambda index: apply(("found",), element, access.after, *index))
        return [found] * len(operation.results)

    def _loop(self, operation: Operation, operands: Sequence[Held], values: Values, guard: Term) -> list[Held]:
        outer, is_for = self._scope, operation.name == "scf.for"
        if "unsignedCmp" in operation.attributes or "tt.warp_specialize" in operation.attributes:
            raise Unmodelled("a loop that is warp-specialised or counts without a sign is not modelled")
        bounds = tuple(_tensor(operand).at() for operand in operands[: 3 * is_for])
        entering = operands[3 * is_for :]
        if is_for and below(*bounds[:2]) is FALSE:
            return list(entering)
        if outer.turn is not None:
            raise Unmodelled("a loop inside one that takes turns is not modelled")
        is_own = not self._is_original and self._calls and takes_turns(self._calls[-1].callee)
        if is_own and is_for and (bounds[0].constant, bounds[2].constant) == (0, 1) and bounds[1].constant:
            return self._turns(operation, bounds[1].constant, entering, values, guard)
        path = (*(outer.loops[-1].path if outer.loops else ()), outer.count)
        loop = Loop(path, symbol("iteration", path, 0, 2**63), guard, self._place(operation), bounds)
        inside = list(self._module.reached_from(operation))
        has_epochs = any(inner.name in WRITES or _is_effect(inner) or _is_barrier(inner) for inner in inside)
        loop.may_be_pipelined = "tt.num_stages" in operation.attributes or any("tt.dot" in one.name for one in inside)
        iterations, epoch = (*outer.iterations, loop.iteration), self._epoch
        carried = [
            _Carried(part, Node(("carried", path), part.element, part.shape, guard, iterations, loop.place, loop=loop))
            for part in _parts(entering)
        ]
        known = len(self.trace.nodes), len(self.trace.facts), len(self.trace.hints)
        while True:  # each pass may find more of what is carried to be affine, which the next one puts to use
            self._scope = _Scope([], (*outer.loops, loop))
            head = self._epoch = self._new_epoch("head", path) if has_epochs else epoch
            current = _regrouped(entering, [one.current for one in carried])
            following = _parts(self._iterate(operation, loop, current, values, guard))
            open_ones = [(one, new) for one, new in zip(carried, following, strict=True) if _is_open(one)]
            if not [one for one, new in open_ones if self._find_step(one, new, loop)]:
                break
            del self.trace.nodes[known[0] :], self.trace.hints[known[2] :]
            for fact in list(self.trace.facts)[known[1] :]:
                if loop.iteration in fact.guard.symbols:
                    del self.trace.facts[fact]
        for one in carried:
            self._assume(all_of([guard, loop.is_reached]), one.fits)
        loop.events, self._scope = self._scope.events, outer
        outer.events.append(loop)
        outer.count += 1
        self._epoch = self._new_epoch("after", path) if has_epochs else epoch
        loop.epochs = {head: epoch, self._epoch: epoch} if has_epochs else {}
        if is_for:
            count = maximum(quot(bounds[1] - bounds[0] + bounds[2] - 1, bounds[2]), number(0))
            count = ite(below(*bounds[:2]), count, number(0))
        else:
            count = maximum(apply(("trips", path), "i64", *outer.iterations), number(0))
        pairs = zip(carried, following, strict=True)
        return _regrouped(entering, [self._result(one, new, count) for one, new in pairs])

    def _turns(self, operation: Operation, count: int, held: Sequence[Held], values: Values, guard: Term) -> list[Held]:
        name, scope, first = f"turn {next(self._steps)}", self._scope, _parts(held)
        turn = symbol("lane", name, 0, count - 1)
        counter, start = scalar(operation.operands[0].type.element, turn), len(scope.events)
        if count == 1:
            return self._region(operation.regions[0], [counter, *held], values, guard)
        scope.turn, epoch, place = turn, self._epoch, self._place(operation)
        writes = any(one.name in WRITES for one in self._module.reached_from(operation))
        self._epoch = self._new_epoch() if writes else epoch
        nodes = [Node((name,), one.element, one.shape, guard, scope.iterations, place) for one in first]
        current = _regrouped(held, [node.tensor for node in nodes])
        following = _parts(self._region(operation.regions[0], [counter, *current], values, guard))
        scope.turn, events = None, scope.events[start:]
        if not all(isinstance(event, Access) for event in events):
            raise Unmodelled("a barrier in a loop that takes turns is not modelled")
        if writes:  # whatever comes next sees all the turns
            self._epoch = self._new_epoch()
            for last in [event for event in events if isinstance(event, Access) and event.writes][-1:]:
                last.after = self._epoch
        return _regrouped(held, [after_all_turns(*each, turn) for each in zip(first, nodes, following, strict=True)])

    def _iterate(self, operation: Operation, loop: Loop, held: list[Held], values: Values, guard: Term) -> list[Held]:
        if loop.bounds:
            start, stop, step = loop.bounds
            counter = start + loop.iteration * step
            self._assume(all_of([guard, below(start, stop)]), at_least(step, 1))  # or it would never end
            loop.continues = all_of([below(start, stop), below(counter, stop)])
            loop.bits = bits_of(operation.operands[0].type.element)
            self._assume(all_of([guard, loop.continues]), fits(counter + step, loop.bits))
            if loop.bits == 64:
                self._assume(guard, below(stop - start, LARGEST_PRODUCT), HAS_SMALL_PRODUCTS)
            held = [scalar(operation.operands[0].type.element, counter), *held]
        else:
            loop.is_reached = apply(("reached", loop.path), "i1", *self._scope.iterations)
            test, *passed = self._region(operation.regions[0], held, values, all_of([guard, loop.is_reached]))
            if len(passed) != len(held) or any(a is not b for a, b in zip(passed, held, strict=False)):
                raise Unmodelled("a `while` whose test assigns is not modelled")
            loop.continues = _tensor(test).at()
        inside = all_of([guard, loop.is_reached, loop.continues])
        for at, one in enumerate(held):
            self._note_hints(operation, f"_arg{at}", one, inside)
        return self._region(operation.regions[-1], held, values, inside)

    def _find_step(self, carried: _Carried, following: Tensor, loop: Loop) -> bool:
        current, element = carried.current, carried.first.element
        if following is current:
            carried.current = carried.first
            return True
        if not is_integer(element) and not element.startswith("ptr<"):
            return False
        for wraps in (False, True):

            def step(index: Index, wraps: bool = wraps) -> Term:
                value = following.at(index)
                return (congruent(value, 2 ** bits_of(element)) if wraps else value) - current.at(index)

            if loop.iteration not in step(fresh_lanes(current.shape)).symbols:
                carried.step, carried.wraps = Tensor(element, current.shape, step), wraps
                carried.current = carried.after(loop.iteration)
                if is_integer(element) and not wraps and not current.shape and not loop.bounds:  # a value fits its type
                    carried.fits = fits(carried.current.at(), bits_of(element))
                return True
        return False

    def _result(self, carried: _Carried, following: Tensor, count: Term) -> Tensor:
        node = carried.node
        if not _is_open(carried):
            result = carried.after(count)
            if carried.step is not None and not carried.wraps and node.element == "i32":  # a value fits its type
                for index in corners(node.shape):
                    self._assume(node.guard, fits(result.at(index), 32))
            return result
        node.first, node.next = carried.first, following
        last = replace(node, head=("result", node.head[1]), iterations=node.iterations[:-1], carried=node)
        self.trace.nodes += [node, last]
        if is_integer(node.element) and not node.shape:  # a count that starts at 0 and only grows
            grown = substitute(following.at(), {node.at(()): symbol("count", 0, 0, node.at(()).high)})
            if carried.first.at().low >= 0 and grown.low >= 0:
                for one in (node, last):
                    self._assume(node.guard, at_least(one.at(()), 0))
        return last.tensor


def _is_open(carried: _Carried) -> bool:
    return carried.step is None and carried.current is not carried.first


def _assembly(operation: Operation) -> str:
    return operation.attributes.get("asm_string", "").strip('"')


def _is_barrier(operation: Operation) -> bool:
    return operation.name in _BARRIERS or _assembly(operation) == _WAIT_FOR_STORES


def _is_effect(operation: Operation) -> bool:
    is_impure = operation.attributes.get("pure") == "false" and _assembly(operation) != _WAIT_FOR_STORES
    return is_impure or operation.name in _SIGNALS


def _tensor(held: Held) -> Tensor:
    if isinstance(held, Layout):
        raise Unmodelled(f"this use of a {held.type.holder} is not modelled")
    return held


def _undefined_layout(operation: Operation) -> Layout:
    made, unknown = operation.results[0].type, scalar("i64", apply(("undefined",), "i64"))
    each = (unknown,) * len(made.shape)
    return Layout(made, unknown, each, each, each if made.holder == "block pointer" else (), scalar("i1", FALSE))


def _parts(held: Sequence[Held]) -> list[Tensor]:
    return [part for one in held for part in (one.parts if isinstance(one, Layout) else [one])]


def _regrouped(like: Sequence[Held], parts: Sequence[Tensor]) -> list[Held]:
    rest = iter(parts)
    return [one.with_parts([next(rest) for _ in one.parts]) if isinstance(one, Layout) else next(rest) for one in like]


def _merged(options: Sequence[tuple[Term, Sequence[Held]]]) -> list[Held]:
    """The values of the one option whose condition holds."""
    *others, (_, last) = [option for option in options if option[0] is not FALSE]
    parts = _parts(last)
    for condition, held in reversed(others):
        parts = [select(scalar("i1", condition), *pair) for pair in zip(_parts(held), parts, strict=True)]
    return _regrouped(last, parts) if others else list(last)


def _in_order(entry: Block, blocks: Mapping[str, Block]) -> list[Block]:
    """Each block after all that lead to it."""
    order: list[Block] = []

    def visit(block: Block, path: tuple[Block, ...]) -> None:
        if block in path:
            raise Unmodelled("a loop of jumps is not modelled", block.operations[-1].place)
        if block not in order:
            for label in reversed(block.operations[-1].successors):
                visit(blocks[label], (*path, block))
            order.append(block)

    visit(entry, ())
    return order[::-1]

"""The operations that touch no memory, each as a function from tensors to tensors."""

import itertools
import math
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from tileport.prove import floats, integers
from tileport.prove.allowances import HAS_SMALL_PRODUCTS, LARGEST_PRODUCT, LAST_INDEX, SPARES_LAST_INDEX
from tileport.prove.findings import Place, Unmodelled
from tileport.prove.terms import (
    TRUE,
    Term,
    all_of,
    apply,
    at_least,
    below,
    between,
    congruent,
    conjuncts,
    div,
    equals,
    fits,
    ite,
    maximum,
    minimum,
    mod,
    negated,
    number,
    quot,
    rem,
    symbol,
    total,
    wrap,
)
from tileport.prove.trace import HINTS, Fact, Index, Node, Tensor, Trace, fresh_lanes, is_within, scalar
from tileport.prove.ttir import Operation, Type, bits_of, is_integer, size_of

UNSIGNED = "tileport.unsigned"  # the IR's integers have no sign, so the front end is made to leave this mark
FROM_ZERO = "tileport.subtract_from_zero"
_MOST_PROGRAMS = (2**31 - 1, 65535, 65535)
_LONGEST_UNROLLED = 4  # the elements of a word
_INTEGER = re.compile(r"arith\.((add|sub|mul|and|or|xor|shl)i|(div|rem|min|max|shr)[su]i)$")
_ELEMENTWISE = re.compile(
    r"math\.\w+$|arith\.(\w+f|fpto[su]i|[su]itofp)$"
    r"|tt\.(fp_to_fp|precise_sqrt|precise_divf|clampf|mulhiui|extern_elementwise|elementwise_inline_asm)$"
)
_REACHES_OUT = re.compile(r"%[a-z]|\[|\.sync\b|\b(shfl|vote|match|redux|activemask|elect|ldu?|st|atom|red|tex)\b")
_WHOLE = ("tt.histogram", "tt.dot_scaled", "tt.cat", "tt.elementwise_inline_asm")
# These change no value. Some Tritons print a default that others leave out.
_IGNORED = {"fastmath": "#arith.fastmath<none>", "overflowFlags": "#arith.overflow<none>", "libname": '""'}
_HINTS = (*HINTS, "libpath", "efficient_layout", UNSIGNED)

Combiner = Callable[[Sequence[Term]], Sequence[Term]]


def programs(axis: int) -> Term:
    return symbol("programs", axis, 1, _MOST_PROGRAMS[axis])


def program(axis: int) -> Term:
    return symbol("program", axis, 0, _MOST_PROGRAMS[axis] - 1)


def head_of(operation: Operation) -> tuple[str, ...]:
    kept = ((key, value) for key, value in operation.attributes.items() if key not in _HINTS)
    return operation.name, *sorted(f"{key}={value}" for key, value in kept if _IGNORED.get(key) != value)


def reshaped(index: Index, shape: Sequence[int], other: Sequence[int]) -> Index:
    """The index into `other` of the same lane."""
    if [size for size in shape if size > 1] == [size for size in other if size > 1]:
        kept = iter(i for i, size in zip(index, shape, strict=True) if size > 1)
        return tuple(next(kept) if size > 1 else number(0) for size in other)
    flat, result = total(i * math.prod(shape[axis + 1 :]) for axis, i in enumerate(index)), list[Term]()
    for size in reversed(other):
        result.append(mod(flat, size))
        flat = div(flat, size)
    return tuple(reversed(result))


def select(condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    def test(index: Index) -> Term:
        return condition.at(index if condition.shape else ())

    if a.half_of and b.half_of and a.half_of[0] is b.half_of[0]:  # a choice of a lane, and not of two values
        (whole, first), (_, second) = a.half_of, b.half_of
        return Tensor(a.element, a.shape, lambda i: whole.at((*i, ite(test(i), number(first), number(second)))))

    def lane(index: Index) -> Term:
        chosen = test(index)
        if chosen.op == "truth":
            return (a if chosen is TRUE else b).at(index)
        return ite(chosen, a.at(index), b.at(index))

    return a if a is b else Tensor(a.element, a.shape, lane)


@dataclass
class Site:
    """One execution of an operation."""

    operation: Operation
    operands: Sequence[Tensor]
    guard: Term
    iterations: Index
    place: Place | None
    trace: Trace
    is_exact: bool  # it is index arithmetic of the original, which is taken not to overflow
    combiner: Combiner

    @property
    def type(self) -> Type:
        return self.operation.results[0].type

    def results(self) -> list[Tensor]:
        name = self.operation.name
        if not self.operation.results:
            raise Unmodelled(f"the operation {name} is not modelled", self.place)
        if name == FROM_ZERO:
            (source,), element = self.operands, self.type.element
            head, zero = ("arith.subf", element, element, "0"), floats.constant(0, element)
            return [Tensor(element, source.shape, lambda index: floats.operate(head, element, zero, source.at(index)))]
        if name in ("tt.reduce", "tt.scan"):
            return self._combined()
        if name == "tt.split":
            return [self._half(0), self._half(1)]
        if name == "tt.reshape":
            return [self._reshape()]
        if name == "tt.dot":
            return [self._dot()]
        if name == "arith.select":
            return [select(*self.operands)]
        if (lane := self._rearranged() or self._leaf() or self._integer() or self._cast()) is not None:
            return [Tensor(self.type.element, self.type.shape, lane)]
        numbered = range(len(self.operation.results))
        # Assembly may read memory, the thread's number, or other lanes.
        reaches_out = _REACHES_OUT.search(self.operation.attributes.get("asm_string", ""))
        if reaches_out or any(operand.element.startswith("ptr<") for operand in self.operands):
            raise Unmodelled(f"a {name} that may depend on more than its operands is not modelled", self.place)
        if _ELEMENTWISE.match(name) and self.operation.number("packed_element", 1) == 1:
            return [self._uninterpreted(result) for result in numbered]
        if name in _WHOLE:
            return [self._whole(result) for result in numbered]
        raise Unmodelled(f"the operation {name} is not modelled", self.place)

    def _leaf(self) -> Callable[[Index], Term] | None:
        operation, element = self.operation, self.type.element
        match operation.name:
            case "arith.constant":
                value = self._constant(operation.attributes["value"].partition(" :")[0])
            case "ub.poison":
                value = apply(("undefined",), element)
            case "tt.get_program_id":
                value = program(operation.number("axis"))
            case "tt.get_num_programs":
                value = programs(operation.number("axis"))
            case "tt.make_range":
                return lambda index: index[0] + operation.number("start")
            case _:
                return None
        return lambda _: value

    def _constant(self, text: str) -> Term:
        text, element = text.removeprefix("dense<").removesuffix(">"), self.type.element
        if text[0] in '["':
            raise Unmodelled("a constant whose lanes differ is not modelled", self.place)
        if element == "i1":
            return integers.truth(text not in ("false", "0"))
        return wrap(number(int(text)), bits_of(element)) if is_integer(element) else floats.literal(text, element)

    def _rearranged(self) -> Callable[[Index], Term] | None:
        operation, source = self.operation, next(iter(self.operands), scalar("i1", TRUE))
        match operation.name:
            case "tt.splat" | "tt.unsplat":
                return lambda _: source.at(tuple(number(0) for _ in source.shape))
            case "tt.broadcast":
                return lambda i: source.at(
                    tuple(i[n] if size > 1 else number(0) for n, size in enumerate(source.shape))
                )
            case "tt.expand_dims":
                axis = operation.number("axis")
                return lambda i: source.at(i[:axis] + i[axis + 1 :])
            case "tt.trans":
                order = operation.numbers("order")
                return lambda i: source.at(tuple(i[order.index(axis)] for axis in range(len(order))))
            case "tt.join":
                return lambda i: ite(equals(i[-1], 0), source.at(i[:-1]), self.operands[1].at(i[:-1]))
            case "tt.gather":
                return self._gathered
        return None

    def _gathered(self, index: Index) -> Term:
        (source, indices), axis = self.operands, self.operation.number("axis")
        picked = indices.at(index)
        value = source.at((*index[:axis], picked, *index[axis + 1 :]))
        return ite(between(0, picked, source.shape[axis]), value, apply(("undefined",), source.element))

    def _half(self, half: int) -> Tensor:
        whole = self.operands[0]
        result = Tensor(whole.element, self.type.shape, lambda index: whole.at((*index, number(half))))
        result.half_of = whole, half
        return result

    def _reshape(self) -> Tensor:
        source, shape = self.operands[0], self.type.shape
        result = Tensor(source.element, shape, lambda index: source.at(reshaped(index, shape, source.shape)))
        if "allow_reorder" not in self.operation.attributes or math.prod(shape) == 1:
            return result
        shuffled = self._whole(0)
        shuffled.in_order = result
        return shuffled

    def _integer(self) -> Callable[[Index], Term] | None:
        operation, name = self.operation, self.operation.name
        if name != "arith.cmpi" and name != "tt.addptr" and not _INTEGER.match(name):
            return None
        a, b = self.operands
        bits = bits_of(a.element)
        if name == "arith.cmpi":
            return lambda i: integers.compare(operation.number("predicate"), bits, a.at(i), b.at(i))
        if name == "tt.addptr":  # an address is exact, so an offset need only be right in its low 64 bits
            step, is_long = size_of(self.type.pointee), b.element == "i64"
            return lambda i: a.at(i) + (congruent(b.at(i), 2**64) if is_long else integers.signed(b.at(i))) * step
        is_exact = self.is_exact and bits >= 32 and UNSIGNED not in operation.attributes

        def lane(index: Index) -> Term:
            x, y = a.at(index), b.at(index)
            if is_exact and name in integers.EXACT and not integers.is_too_large(name, x, y):
                result = integers.EXACT[name](x, y)
                for size in (x, y, result) if bits == 64 and name == "arith.muli" else ():
                    if size.constant is None:
                        self._assume(index, between(-LARGEST_PRODUCT, size, LARGEST_PRODUCT), HAS_SMALL_PRODUCTS)
                if result.constant is None:
                    self._assume(index, fits(result, bits))
                    if bits == 32 and index:
                        self._assume(index, below(result, LAST_INDEX), SPARES_LAST_INDEX)
                    return result
            if is_exact and name in ("arith.divsi", "arith.remsi") and y.constant is None:
                if not a.shape or not y.heads & {"memory", "node"}:  # a lane that is masked off may load a zero
                    self._assume(index, negated(equals(y, 0)))
                result = quot(x, y) if name == "arith.divsi" else rem(x, y)
                self._assume(index, fits(result, bits))
                return result
            return self._noted(integers.binary(name, bits, x, y))

        if is_exact and not a.shape:
            lane(())
        return lane

    def _assume(self, index: Index, claim: Term, allowance: str = "") -> None:
        if claim is not TRUE:
            self.trace.facts[Fact(all_of([self.guard, is_within(index, self.type.shape)]), claim, allowance)] = None

    def _noted(self, value: Term) -> Term:
        if value.op == "wrap":
            self.trace.wraps.add(value)
        return value

    def _cast(self) -> Callable[[Index], Term] | None:
        element, source = self.type.element, next(iter(self.operands), scalar("i1", TRUE))
        match self.operation.name:
            case "arith.extsi":
                return lambda index: integers.signed(source.at(index))
            case "arith.extui":
                return lambda index: integers.unsigned(source.at(index), bits_of(source.element))
            case "arith.trunci" | "tt.ptr_to_int":
                return lambda index: self._noted(integers.narrowed(source.at(index), bits_of(element)))
            case "tt.int_to_ptr":
                return source.at
            case "tt.bitcast" | "arith.bitcast":
                if element == source.element or self.type.is_pointer:
                    return source.at
                return lambda index: floats.operate(("bitcast", source.element), element, source.at(index))
        return None

    def _uninterpreted(self, result: int) -> Tensor:
        operation, made = self.operation, self.operation.results[result].type
        head = (*head_of(operation), *(operand.element for operand in self.operands), str(result))
        return Tensor(
            made.element, made.shape, lambda i: floats.operate(head, made.element, *(x.at(i) for x in self.operands))
        )

    def _node(
        self, result: int, details: Hashable, bound: tuple[int, ...], operands: Callable[[Index, Index], Sequence[Term]]
    ) -> Node:
        made = self.operation.results[result].type
        head = (self.operation.name, details, result, bound, tuple(operand.element for operand in self.operands))
        node = Node(head, made.element, made.shape, self.guard, self.iterations, self.place, bound, operands)
        self.trace.nodes.append(node)
        return node

    def _whole(self, result: int) -> Tensor:
        """Any lane of it may depend on every lane of its operands."""
        shapes = tuple(operand.shape for operand in self.operands)
        starts = [0, *itertools.accumulate(map(len, shapes))]

        def operands(index: Index, inner: Index) -> list[Term]:
            return [*index, *(x.at(inner[starts[n] : starts[n + 1]]) for n, x in enumerate(self.operands))]

        details = head_of(self.operation), shapes, self.operation.results[result].type
        return self._node(result, details, sum(shapes, ()), operands).tensor

    def _dot(self) -> Tensor:
        a, b, c = self.operands

        def operands(i: Index, k: Index) -> list[Term]:
            return [a.at((*i[:-1], *k)), b.at((*i[:-2], *k, i[-1])), c.at(i)]

        return self._node(0, head_of(self.operation), a.shape[-1:], operands).tensor

    def _combined(self) -> list[Tensor]:
        is_scan, axis = self.operation.name == "tt.scan", self.operation.number("axis")
        inputs, length = self.operands, self.operands[0].shape[axis]
        if not is_scan and len(inputs) == len(inputs[0].shape) == 1:  # a reduction has no order to keep
            inputs = [inputs[0].in_order or inputs[0]]
        blanks = [apply(("operand", n), x.element) for n, x in enumerate([*inputs, *inputs])]
        formula, element = tuple(self.combiner(blanks)), inputs[0].element
        is_reversed = self.operation.attributes.get("reverse") == "true"

        def operands(index: Index, inner: Index) -> list[Term]:
            values = [x.at((*index[:axis], *inner, *index[axis + is_scan :])) for x in inputs]
            if not is_scan:
                return values
            counts = at_least(inner[0], index[axis]) if is_reversed else at_least(index[axis], inner[0])
            left_out = (apply(("undefined",), x.element) for x in inputs)
            return [index[axis], *(ite(counts, *pair) for pair in zip(values, left_out, strict=True))]

        is_simple = not is_scan and len(inputs) == 1 and is_integer(element)
        if is_simple and length <= _LONGEST_UNROLLED and formula[0] is apply(("arith.ori",), element, *blanks):

            def lane(index: Index) -> Term:
                result = number(0)
                for k in range(length):
                    result = integers.binary("arith.ori", bits_of(element), result, *operands(index, (number(k),)))
                return result

            return [Tensor(element, self.type.shape, lane)]
        nodes = [self._node(result, (formula, is_reversed), (length,), operands) for result in range(len(inputs))]
        if is_simple:
            nodes[0].extreme = {minimum(*blanks): "min", maximum(*blanks): "max"}.get(formula[0], "")
        return [(self._first_like(node) if node.extreme else node).tensor for node in nodes]

    def _first_like(self, node: Node) -> Node:
        """A port may write out the same least or greatest lane for an extent, and again for its gate."""
        lanes = fresh_lanes((*node.shape, *node.bound))
        index, inner = lanes[: len(node.shape)], lanes[len(node.shape) :]
        for other in self.trace.nodes[:-1]:
            is_alike = (other.head, other.shape, other.iterations) == (node.head, node.shape, node.iterations)
            has_run = is_alike and {*conjuncts(other.guard)} <= {*conjuncts(node.guard)}
            if has_run and other.operands(index, inner) == node.operands(index, inner):
                self.trace.nodes.remove(node)
                return other
        return node

"""Reads Triton's IR in MLIR's generic form, which is the same for every operation and every Triton."""

import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tileport.prove.findings import Place, Unmodelled

_STRING = r'"(?:[^"\\]|\\.)*"'
_HEAD = re.compile(r'(?:(?P<results>%[^="]*) = )?"(?P<name>[\w.]+)"\((?P<operands>[^)]*)\)(?:\[(?P<blocks>[^]]*)])?')
_TOKEN = re.compile(rf"{_STRING}|->|[<>()\[\]{{}},]")
_BITS = re.compile(r"[su]?i(\d+)$|b?f(\d+)|tf(32)")


@dataclass(frozen=True)
class Type:
    element: str  # `i32`, `f16`, `ptr<f16>`
    shape: tuple[int, ...] = ()
    holder: str = ""  # "descriptor" or "block pointer", for one of such blocks
    is_unsigned: bool = False  # only a descriptor says

    @property
    def is_pointer(self) -> bool:
        return self.element.startswith("ptr<")

    @property
    def pointee(self) -> str:
        return self.element[4:-1]


@dataclass(eq=False)
class Value:
    type: Type


@dataclass(eq=False)
class Block:
    label: str = ""
    arguments: list[Value] = field(default_factory=list)
    operations: list["Operation"] = field(default_factory=list)


@dataclass(eq=False)
class Operation:
    name: str
    operands: list[Value]
    successors: list[str]
    attributes: dict[str, str] = field(default_factory=dict)
    regions: list[list[Block]] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    place: Place | None = None

    def number(self, attribute: str, default: int | None = None) -> int:
        if default is not None and attribute not in self.attributes:
            return default
        return int(self.attributes[attribute].partition(" :")[0])

    def numbers(self, attribute: str) -> list[int]:
        return [int(n) for n in re.findall(r"-?\d+", self.attributes.get(attribute, "").partition(":")[2])]

    @property
    def callee(self) -> str:
        return self.attributes["callee"].removeprefix("@").strip('"')

    def walk(self) -> Iterator["Operation"]:
        yield self
        for region in self.regions:
            for block in region:
                for operation in block.operations:
                    yield from operation.walk()


@dataclass
class Module:
    functions: dict[str, Operation]
    kernel: Operation

    def reached_from(self, operation: Operation) -> Iterator[Operation]:
        """All that it holds or calls."""
        for inner in operation.walk():
            yield inner
            if inner.name == "tt.call":
                yield from self.reached_from(self.functions[inner.callee])


def bits_of(element: str) -> int:
    if element.startswith("ptr<"):
        return 64
    if (match := _BITS.match(element)) is None:
        raise Unmodelled(f"the type {element} is not modelled")
    return int(match[match.lastindex or 0])


def size_of(element: str) -> int:
    return max(bits_of(element) // 8, 1)


def is_integer(element: str) -> bool:
    return element[0] == "i" and element != "i1"


def parse(text: str) -> Module:
    lines = [line.strip() for line in text.splitlines()]
    locations = dict(line.split(" = ", 1) for line in lines if line.startswith("#loc"))
    reader = _Reader(iter([line for line in lines if line and not line.startswith("#")]), locations)
    functions = reader.operation(next(reader.lines)).regions[0][0].operations
    kernels = [function for function in functions if function.attributes.get("sym_visibility") == '"public"']
    if len(kernels) != 1:
        raise Unmodelled("Triton's IR has no single kernel")
    return Module({function.attributes["sym_name"].strip('"'): function for function in functions}, kernels[0])


class _Reader:
    def __init__(self, lines: Iterator[str], locations: dict[str, str]) -> None:
        self.lines, self._locations = lines, locations
        self._values: dict[str, Value] = {}  # a name is used again only once its region has ended

    def operation(self, line: str) -> Operation:
        head = _HEAD.match(line)
        if head is None:
            raise Unmodelled(f"cannot read this line of Triton's IR: {line[:80]}")
        operands = [self._values[name] for name in _split(head["operands"])]
        operation, rest = Operation(head["name"], operands, _split(head["blocks"] or "")), line[head.end() :]
        if rest.endswith("({"):
            rest = rest.removesuffix("({") + self._regions(operation)
        rest, _, location = _cut(rest, " loc(")
        attributes, _, signature = _cut(rest, " : ")
        for group in _groups(attributes):
            for entry in _split(group.strip("<>")[1:-1]):
                key, _, value = entry.partition(" = ")
                operation.attributes[key] = value
        operation.place = self._place(location)
        returned = _cut(signature, " -> ")[2]
        operation.results = [Value(_type(one)) for one in _split(returned[1:-1] if returned[0] == "(" else returned)]
        names: list[str] = []
        for result in _split(head["results"] or ""):
            name, _, count = result.partition(":")
            names += [f"{name}#{n}" for n in range(int(count))] if count else [name]
        self._values.update(zip(names, operation.results, strict=True))
        return operation

    def _regions(self, operation: Operation) -> str:
        """Returns what follows them."""
        operation.regions.append([])
        while not (line := next(self.lines)).startswith("})"):
            blocks = operation.regions[-1]
            if line == "}, {":
                operation.regions.append([])
            elif line.startswith("^"):
                blocks.append(self._block(line))
            else:
                blocks += [] if blocks else [Block()]
                blocks[-1].operations.append(self.operation(line))
        return line[2:]

    def _block(self, line: str) -> Block:
        label = re.split(r"[(:]", line)[0]
        block, rest = Block(label), line[len(label) :]
        for argument in _split(next(_groups(rest))[1:-1]) if rest.startswith("(") else ():
            name, _, described = argument.partition(": ")
            self._values[name] = Value(_type(_cut(described, " loc(")[0]))
            block.arguments.append(self._values[name])
        return block

    def _place(self, location: str) -> Place | None:
        while not (found := re.search(rf"({_STRING}):(\d+):", location)):
            if (alias := re.search(r"#loc\d*", location)) is None:
                return None
            location = self._locations[alias[0]]
        raw = re.sub(rb"\\([0-9A-F]{2})", lambda code: bytes([int(code[1], 16)]), found[1][1:-1].encode())
        return Place(raw.decode(errors="replace"), int(found[2]))


def _depths(text: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each bracket and comma, and how deep the text is after it."""
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "<([{") - (token[0] in ">)]}")
        yield token, depth


def _split(text: str) -> list[str]:
    cuts = [-1, *(token.start() for token, depth in _depths(text) if token[0] == "," and not depth), len(text)]
    return [part for start, end in itertools.pairwise(cuts) if (part := text[start + 1 : end].strip())]


def _groups(text: str) -> Iterator[str]:
    """The outermost brackets, each with its contents."""
    start = None
    for token, depth in _depths(text):
        start = token.start() if start is None else start
        if not depth:
            yield text[start : token.end()]
            start = None


def _cut(text: str, separator: str) -> tuple[str, str, str]:
    """As `str.partition`, outside brackets and strings."""
    depth = 0
    for token in re.finditer(f"{re.escape(separator)}|{_TOKEN.pattern}", text):
        if token[0] == separator and not depth:
            return text[: token.start()], separator, text[token.end() :]
        depth += (token[0][-1] in "<([{") - (token[0] in ">)]}")
    return text, "", ""


@functools.cache
def _type(text: str) -> Type:
    block = r"(?:tensor<)?((?:\d+x)+)([su]?)(\w+)>?"
    for holder, pattern in (("descriptor", rf"!tt.tensordesc<{block}>"), ("block pointer", rf"!tt.ptr<{block}(, 1)?>")):
        if match := re.fullmatch(pattern, text):
            return Type(match[3], _shape(match[1]), holder, is_unsigned=match[2] == "u")
    if match := re.fullmatch(r"tensor<((?:\d+x)*)(.+)>", text):
        return Type(_type(match[2]).element, _shape(match[1]))
    if match := re.fullmatch(r"!tt.ptr<(.+?)(, 1)?>", text):
        return Type(f"ptr<{_type(match[1]).element}>")
    bits_of(text)
    return Type(text)


def _shape(text: str) -> tuple[int, ...]:
    return tuple(int(size) for size in text.split("x")[:-1])

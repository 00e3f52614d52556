"""Executes a kernel as Ascend's planner leaves it: vector instructions on buffers at their real UB addresses.

The interpreter shows that the source is right, and this that the compiler kept its meaning. Instructions run one at a
time, so it says nothing about their synchronisation. One that it does not know is an error.
"""

import math
import operator
import re
from dataclasses import dataclass, field, replace

import torch

DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "i64": torch.int64,
    "i32": torch.int32,
    "i16": torch.int16,
    "i8": torch.int8,
    "i1": torch.bool,
}
NAME = r"%[\w-]+(?:#\d+)?"
COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
SCALAR = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "divsi": lambda a, b: math.trunc(a / b),
    "remsi": lambda a, b: int(math.copysign(abs(a) % abs(b), a)),
    "minsi": min,
    "maxsi": max,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "select": lambda condition, a, b: a if condition else b,
    **dict.fromkeys(("extsi", "extui", "trunci", "index_cast", "index_castui"), int),
}
VECTOR = {
    "vadd": operator.add,
    "vsub": operator.sub,
    "vmul": operator.mul,
    "vdiv": operator.truediv,
    "vmax": lambda a, b: torch.maximum(torch.as_tensor(a), torch.as_tensor(b)),
    "vexp": torch.exp,
    "vnot": operator.invert,
    "vand": operator.and_,
    "vsel": torch.where,
    **dict.fromkeys(("load", "store", "copy", "vbrc", "vcast", "vdeinterleave"), lambda value: value),
}
WITHOUT_EFFECT = ("annotation.mark", "hivm.hir.set_mask_norm", "hivm.hir.pipe_barrier", "gpu.barrier", "return")


@dataclass(frozen=True)
class View:
    base: torch.Tensor
    offset: int = 0
    sizes: tuple = ()
    strides: tuple = ()

    @property
    def tensor(self):
        """Raises if the view leaves its storage."""
        if 0 in self.sizes:  # a transfer that is masked off may point anywhere
            return self.base.new_empty(self.sizes)
        return self.base.as_strided(self.sizes, self.strides, self.base.storage_offset() + self.offset)


@dataclass
class Operation:
    results: list
    name: str
    text: str
    regions: list = field(default_factory=list)


def parse(text):
    stack = [[]]
    for line in map(str.strip, text.splitlines()):
        if line.startswith("}"):
            stack.pop()
        elif line.startswith("^"):
            stack[-1].append(Operation([], "block", line))
        elif match := re.match(r"(?:(%.*?) = )?([\w.]+)(.*)", line):
            results = []
            for name, count in re.findall(r"(%[\w-]+)(?::(\d+))?", match[1] or ""):
                results += [f"{name}#{i}" for i in range(int(count))] if count else [name]
            stack[-1].append(Operation(results, match[2], match[3]))
        if line.endswith("{"):
            stack[-1][-1].regions.append([])
            stack.append(stack[-1][-1].regions[-1])
    return stack[0][0]


def result_type(text):
    *extents, element = re.findall(r"memref<([\w?]+)", text)[-1].split("x")
    return [None if extent == "?" else int(extent) for extent in extents], DTYPES[element]


def dense_strides(sizes, unit=1):
    return tuple(unit * math.prod(sizes[axis + 1 :]) for axis in range(len(sizes)))


def run_planned(compilation, arguments, programs, ub_bytes):
    """Run a one-dimensional grid. `arguments` has a tensor or an integer for each run-time parameter."""
    function = parse(compilation.planned_ir)
    own = [arguments[name] for name in compilation.parameters]
    own = [View(value) if isinstance(value, torch.Tensor) else value for value in own]
    names = re.findall(r"(%arg\d+):", function.text)[-len(own) - 3 :]
    for program in range(programs):
        Core(program, dict(zip(names, [*own, programs, 1, 1], strict=True)), ub_bytes).run(function.regions[0])


class Core:
    def __init__(self, program, values, ub_bytes):
        self.program, self.values = program, values
        self.ub = torch.full((ub_bytes,), 0xFF, dtype=torch.uint8)  # NaN in every float type

    def operands(self, text):
        return [self.values[name] for name in re.findall(NAME, text)]

    def lists(self, text):
        """The bracketed lists before an operation's types."""
        lists = re.findall(r"\[([^][]*)\]", text.partition(" : ")[0])
        items = [[item for item in found.split(", ") if item] for found in lists]
        return [tuple(self.values[item] if item[0] == "%" else int(item) for item in found) for found in items]

    def run(self, region, arguments=()):
        for operation in region:
            if operation.name == "block":
                self.values.update(zip(re.findall(NAME, operation.text), arguments, strict=True))
            elif operation.name in ("scf.yield", "scf.condition"):
                return self.operands(operation.text)
            elif operation.name not in WITHOUT_EFFECT:
                dialect, *_, name = operation.name.split(".")
                results = getattr(self, dialect)(name, operation)
                results = results if isinstance(results, list) else [results] * len(operation.results)
                self.values.update(zip(operation.results, results, strict=True))
        return []

    def scf(self, name, operation):
        if name == "if":
            taken = operation.regions[0 if self.operands(operation.text)[0] else 1 :]
            return self.run(taken[0]) if taken else []
        pairs = re.findall(rf"({NAME}) = ({NAME})", operation.text)
        names, carried = [name for name, _ in pairs], [self.values[value] for _, value in pairs]
        if name == "for":
            carried = carried[1:]
            for index in range(*self.operands(operation.text.partition("=")[2].partition("iter_args")[0])):
                self.values.update(zip(names, [index, *carried], strict=True))
                carried = self.run(operation.regions[0])
            return carried
        assert name == "while", name
        while True:
            self.values.update(zip(names, carried, strict=True))
            condition, *forwarded = self.run(operation.regions[0])
            if not condition:
                return forwarded
            carried = self.run(operation.regions[1], forwarded)

    def arith(self, name, operation):
        first = operation.text.split()[0].rstrip(",")
        if name == "constant":
            return first == "true" if first in ("true", "false") else float(first) if "." in first else int(first)
        value = (COMPARISONS[first[-2:]] if name == "cmpi" else SCALAR[name])(*self.operands(operation.text))
        return (value + 2**31) % 2**32 - 2**31 if name != "cmpi" and operation.text.endswith("i32") else value

    def affine(self, name, operation):
        symbols = {f"s{number}": value for number, value in enumerate(self.operands(operation.text))}
        values = eval(re.search(r"-> \((.*)\)>", operation.text)[1] + ",", symbols)
        return {"min": min, "max": max, "apply": sum}[name](values)

    def memref(self, name, operation):
        operands = self.operands(operation.text)
        view = operands[1 if name == "store" else 0]
        if name == "cast":
            return view
        if name == "extract_strided_metadata":
            return [View(view.base), view.offset, *view.sizes, *view.strides]
        lists = self.lists(operation.text)
        if name == "load":
            return view.tensor[lists[0]].item()
        if name == "store":
            view.tensor[lists[0]] = operands[0]
            return []
        if name == "reinterpret_cast":
            return View(view.base, lists[0][0], *lists[1:])
        if name == "subview":
            offset = view.offset + sum(map(operator.mul, lists[0], view.strides))
            axes = list(zip(lists[1], map(operator.mul, lists[2], view.strides), strict=True))
            shape = result_type(operation.text)[0]
            for axis in range(len(shape)):  # the result may leave out axes of size 1
                while len(axes) > len(shape) and axes[axis][0] == 1 and shape[axis] != 1:
                    del axes[axis]
            return View(view.base, offset, *zip(*axes[: len(shape)], strict=True))
        if name == "expand_shape":
            strides = [
                dense_strides([lists[-1][axis] for axis in group], unit)
                for group, unit in zip(lists, view.strides, strict=False)
            ]
            return replace(view, sizes=lists[-1], strides=sum(strides, ()))
        assert name == "collapse_shape", name
        sizes = tuple(math.prod(view.sizes[axis] for axis in group) for group in lists)
        units = [
            [view.strides[axis] for axis in group if view.sizes[axis] != 1] or [view.strides[group[-1]]]
            for group in lists
        ]
        return replace(view, sizes=sizes, strides=tuple(unit[-1] for unit in units))

    def hivm(self, name, operation):
        text = operation.text
        if name == "get_block_idx":
            return self.program
        if name == "pointer_cast":
            sizes, dtype = result_type(text)
            start, length = self.operands(text)[0], math.prod(sizes) * dtype.itemsize
            # A mask takes a bit an element, which torch cannot view.
            base = (
                torch.zeros(length, dtype=dtype) if dtype == torch.bool else self.ub[start : start + length].view(dtype)
            )
            return View(base, 0, tuple(sizes), dense_strides(sizes))
        ins, outs = (self.operands((re.search(rf"{side}\((.*?) :", text) or ["", ""])[1]) for side in ("ins", "outs"))
        ins = [value.tensor.clone() if isinstance(value, View) else value for value in ins]
        target = outs[0].tensor
        if name == "varange":
            offset, stride = self.operands(text)[:2]
            value = offset + stride * torch.arange(target.numel())
        elif name == "vtranspose":
            value = ins[0].permute(self.lists(text.rpartition("permutation")[2])[0])
        elif name == "vreduce":
            reduce = {"sum": torch.sum, "min": torch.amin, "max": torch.amax}[re.match(r" <(\w+)>", text)[1]]
            value = reduce(ins[0], self.lists(text.rpartition("reduce_dims")[2])[0], keepdim=True)
        elif name == "vcmp":
            value = COMPARISONS[(re.search(r"compare_mode = <(\w+)>", text) or ["", "eq"])[1]](*ins)
        else:
            value = VECTOR[name](*ins)
        target[...] = value
        return []

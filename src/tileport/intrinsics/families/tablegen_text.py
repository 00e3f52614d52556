"""A design as TableGen for IntrinsicsNVVM.td: one `def`, within a `foreach` for each set in the name."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from tileport.intrinsics.families.cover import cover
from tileport.intrinsics.families.design import Design
from tileport.intrinsics.families.spec import ONCE, Condition, Formula, Operand, Variant, holds
from tileport.intrinsics.model import PREFIX, Argument, Intrinsic
from tileport.intrinsics.types import NVVM_POINTERS, to_tablegen, to_value_type

_PREAMBLE = """\
// Down to the #endif, this lets llvm-tblgen read the file alone. Leave it out
// when you move the rest into IntrinsicsNVVM.td.
#define TEST_INTRINSICS_SUPPRESS_DEFS
include "llvm/IR/Intrinsics.td"
#ifdef TEST_INTRINSICS_SUPPRESS_DEFS"""
# What stands in for the definitions of IntrinsicsNVVM.td.
_STAND_INS = {name: f"def {name} : LLVMQualPointerType<{type_[-2]}>;" for type_, name in NVVM_POINTERS.items()} | {
    "IntrinsicName": """\
class IntrinsicName<string dotted> {
  string record_name = "int_" # !subst(".", "_", !substr(dotted, 5));
  string intr_name = !if(!lt(!find(dotted, "_"), 0), "", dotted);
}"""
}
_TAKEN = re.compile(
    r"assert|bits?|class|code|dag|def(m|set|type|var)?|dump|else|false|field|foreach|if|in(t|clude)?|let|list"
    r"|multiclass|string|then|true|n?args|i|intr|(llvm|mod)_.*|[^a-z].*"
)
_OPERATORS = {"+": "add", "-": "sub", "*": "mul", "/": "div"}

Part = tuple[str, str]  # a list, and a comment


def tablegen_text(design: Design) -> str:
    title = f"// {PREFIX}{design.spec.stem}.*, from `tileport intrinsics design --profile {design.profile.value}`.\n"
    body = "\n".join(_Writer(design).lines())
    stand_ins = [text for name, text in _STAND_INS.items() if name in body]
    let = 'TargetPrefix = "nvvm"'
    return "\n".join([title, _PREAMBLE, *stand_ins, "#endif\n", f"let {let} in {{\n", body, f"\n}} // {let}\n"])


class _Writer:
    def __init__(self, design: Design) -> None:
        self.spec, self.flags = design.spec, design.flags
        # Each intrinsic, by one variant that has the same flags for all of them.
        self.members: dict[Variant, Intrinsic] = {}
        for member in design.members:
            variant = tuple(0 if at in self.flags else n for at, n in enumerate(member.variants[0]))
            self.members[self.spec.switched_on(variant, self.flags)] = member.intrinsic
        # Without a name of its own, every underscore of the record would become a dot.
        self.separator = "." if any("_" in item.name for item in self.members.values()) else "_"
        self.used = [sorted(set(column)) for column in zip(*self.members, strict=True)]

    def lines(self) -> Iterator[str]:
        blocks = []
        for at, values in enumerate(self.used):
            if at not in self.flags:
                variable, literals = self._variable(at), ", ".join(self._literal(at, n) for n in values)
                blocks.append((f"foreach {variable} = [{literals}] in", f" // {variable}"))
        if valid := self._test(list(self.members), list(itertools.product(*self.used))):
            blocks.append((f"if {valid} then", ""))
        for depth, (opening, _) in enumerate(blocks):
            yield _filled(opening + " {", 2 * depth)
        yield from self._definition(2 * len(blocks))
        for depth, (_, comment) in reversed(list(enumerate(blocks))):
            yield "  " * depth + "}" + comment

    def _definition(self, indent: int) -> Iterator[str]:
        spec, name = self.spec, self._name()
        flags = [(f"[{to_tablegen(item.type)}]", str(item.name)) for item in self._flags_of(next(iter(self.members)))]
        arguments = [(self._types(item), str(item.argument.name)) for item in spec.operands] + flags
        properties = [(text, "") for text in self._properties()]
        if any("nargs" in text for text, _ in properties):
            yield _filled("defvar args =", indent)
            yield from _listed([("[]<LLVMType>", ""), *arguments], indent + 2, ";")  # else the first sets the type
            yield _filled("defvar nargs = !size(args);", indent)
            arguments = [("args", "")]
        is_dotted = self.separator == "."
        if is_dotted:
            yield from (_filled("defvar intr =", indent), _filled(f"IntrinsicName<{name}>;", indent + 2))
        record = "intr.record_name" if is_dotted else name.replace('"', "", 2)
        yield " " * indent + "def " + _wrapped(f"{record} :", indent + 4)
        yield _filled(f"{'DefaultAttrs' * spec.default_attributes}Intrinsic<", indent + 2)
        indent += 2
        yield from _listed([(self._types(item), "") for item in spec.returns], indent + 2, ",")
        yield from _listed(arguments, indent + 2, ",")
        yield from _listed(properties, indent + 2, "," if is_dotted else ">;")
        if is_dotted:
            yield _filled("intr.intr_name>;", indent + 2)

    def _name(self) -> str:
        pieces = ['"llvm.nvvm"' if self.separator == "." else '"int_nvvm"']
        for word in self.spec.pattern:
            if isinstance(word, str):
                pieces.append(f'"{self.separator}{word}"')
            elif word not in self.flags:
                pieces.append(self._slot(word))
        return " # ".join(pieces).replace('" # "', "").replace(' # ""', "")

    def _slot(self, at: int) -> str:
        modifier, variable = self.spec.modifiers[at], self._variable(at)
        if type(modifier.values[0]) is not int:
            return variable if self._may_be_silent(at) else f'"{self.separator}" # {variable}'
        forms = {self._word(at, n).rpartition(str(modifier.values[n])) for n in self.used[at]}
        (before, found, after), *_ = forms
        if found and {form[::2] for form in forms} == {(before, after)}:
            return f'"{before}" # {variable} # "{after}"'
        return self._choice({variant: f'"{self._word(at, variant[at])}"' for variant in self.members})

    def _word(self, at: int, value: int) -> str:
        spelling = self.spec.modifiers[at].spellings[value]
        return spelling and f".{spelling}".replace(".", self.separator)

    def _may_be_silent(self, at: int) -> bool:
        return not all(self._word(at, value) for value in self.used[at])

    def _literal(self, at: int, value: int) -> str:
        if type(number := self.spec.modifiers[at].values[value]) is int:
            return str(number)
        return f'"{self._word(at, value)[0 if self._may_be_silent(at) else 1 :]}"'

    def _variable(self, at: int) -> str:
        name = self.spec.modifiers[at].name
        return f"mod_{name}" if _TAKEN.fullmatch(name) else name

    def _flags_of(self, variant: Variant) -> Sequence[Argument]:
        arguments = self.members[variant].arguments
        return arguments[len(arguments) - len(self.flags) :]

    def _having(self, operand: Operand) -> list[Variant]:
        return [variant for variant in self.members if self.spec.expand(operand, variant)]

    def _types(self, operand: Operand) -> str:
        having, type_ = self._having(operand), to_tablegen(operand.argument.type)
        if operand.length != ONCE:
            length = self._formula(operand.length)
            vector = f'LLVMType<!cast<ValueType>("v" # {length} # "{to_value_type(operand.argument.type)}")>'
            is_scalar = any(self.spec.amount(operand.length, variant) == 1 for variant in having)
            type_ = f"!if(!eq({length}, 1), {type_}, {vector})" if is_scalar else vector
        listed = f"[{type_}]" if operand.count == ONCE else f"!listsplat({type_}, {self._formula(operand.count)})"
        return self._only_for(having, listed)

    def _properties(self) -> Iterator[str]:
        spec = self.spec
        for when, group in itertools.groupby(spec.properties, key=lambda item: item[1]):
            having = [variant for variant in self.members if holds(when, variant)]
            yield self._only_for(having, f"[{', '.join(name for name, _ in group)}]")
        starts = dict.fromkeys(self.members, 0)
        for operand in spec.operands:
            if having := self._having(operand):
                indices = {variant: starts[variant] for variant in having}
                yield from self._attributes(dict.fromkeys(having, operand.argument), indices, operand.count)
            starts = {variant: start + len(spec.expand(operand, variant)) for variant, start in starts.items()}
        for number in range(len(self.flags)):
            flags = {variant: self._flags_of(variant)[number] for variant in self.members}
            yield from self._attributes(flags, {variant: start + number for variant, start in starts.items()}, ONCE)

    def _attributes(
        self, arguments: Mapping[Variant, Argument], indices: Mapping[Variant, int], count: Formula
    ) -> Iterator[str]:
        from_end = {len(self.members[variant].arguments) - index for variant, index in indices.items()}
        index = self._choice({variant: str(index) for variant, index in indices.items()})
        if not index.isdigit() and len(from_end) == 1:
            index = f"!sub(nargs, {from_end.pop()})"
        index = f"ArgIndex<{index if count == ONCE else f'!add({index}, i)'}>"
        argument = next(iter(arguments.values()))
        items = [f"{kind}<{index}>" for kind in sorted(argument.attributes) + ["ImmArg"] * argument.immediate]
        if ranges := {variant: item.values for variant, item in arguments.items() if item.values}:
            bounds = (
                self._choice({key: str(getattr(item, end)) for key, item in ranges.items()})
                for end in ("start", "stop")
            )
            items.append(f"Range<{index}, {', '.join(bounds)}>")
        if count != ONCE:
            lists = [f"!foreach(i, !range({self._formula(count)}), {item})" for item in items]
        else:
            lists = [f"[{', '.join(items)}]"] * bool(items)
        return (self._only_for(list(arguments), listed) for listed in lists)

    def _formula(self, formula: Formula) -> str:
        names = {item.name: self._variable(at) for at, item in enumerate(self.spec.modifiers)}
        (_, text), *steps = ((sign, names[term] if isinstance(term, str) else str(term)) for sign, term in formula)
        for sign, term in steps:
            text = f"!{_OPERATORS[sign]}({text}, {term})"
        return text

    def _only_for(self, variants: Sequence[Variant], listed: str) -> str:
        test = self._test(variants, list(self.members))
        return "[]" if not variants else f"!if({test}, {listed}, [])" if test else listed

    def _choice(self, texts: Mapping[Variant, str]) -> str:
        first, *others = dict.fromkeys(texts.values())
        cases = [(self._test([key for key in texts if texts[key] == text], list(texts)), text) for text in others]
        if len(cases) > 1:
            return f"!cond({''.join(f'{test}: {text}, ' for test, text in cases)}true: {first})"
        return f"!if({cases[0][0]}, {cases[0][1]}, {first})" if cases else first

    def _test(self, wanted: Sequence[Variant], among: Sequence[Variant]) -> str | None:
        """What holds for the wanted variants alone, unless they are all or none."""
        others = sorted(set(among) - set(wanted))
        if not others or not wanted:
            return None
        yes, no = (
            _joined("or", list(map(self._condition, cover(*sides)))) for sides in [(wanted, others), (others, wanted)]
        )
        return yes if len(yes) < 1.5 * len(no) + 6 else f"!not({no})"

    def _condition(self, condition: Condition) -> str:
        tests = []
        for at, values in condition.items():
            rest = [value for value in self.used[at] if value not in values]
            compare, listed = ("ne", rest) if len(rest) < len(values) else ("eq", sorted(values))
            each = [f"!{compare}({self._variable(at)}, {self._literal(at, n)})" for n in listed]
            tests += each if compare == "ne" else [_joined("or", each)]
        return _joined("and", tests)


def _joined(operator: str, tests: Sequence[str]) -> str:
    return tests[0] if len(tests) == 1 else f"!{operator}({', '.join(tests)})"


def _listed(parts: Sequence[Part], indent: int, end: str) -> Iterator[str]:
    """Several lists as one, with a line for each."""
    parts = [part for part in parts if part[0] != "[]"] or [("[]", "")]
    if all(text[0] == "[" for text, _ in parts):
        opening, texts, closing = "[", [text[1:-1] for text, _ in parts], "]"
    else:
        opening, texts, closing = "!listconcat(" * (len(parts) > 1), [text for text, _ in parts], ")" * (len(parts) > 1)
    for number, (text, (_, comment)) in enumerate(zip(texts, parts, strict=True), 1):
        line = _filled(text + (closing + end if number == len(parts) else ","), indent + len(opening))
        yield (" " * indent + opening + line.lstrip() if number == 1 else line) + f" // {comment}" * bool(comment)


def _filled(text: str, indent: int) -> str:
    return " " * indent + _wrapped(text, indent)


def _wrapped(text: str, column: int) -> str:
    """Within 80 columns where it can be, with each operand that is moved down under the first."""
    if column + len(text) <= 80:
        return text
    depths = list(itertools.accumulate((letter in "([<") - (letter in ")]>") for letter in text))
    cuts = [gap.end() for gap in re.finditer(r", | (?=# )", text) if depths[gap.start()] == 0]
    if not cuts:
        inside = max((at + 1 for at, letter in enumerate(text) if letter in "([<" and depths[at] == 1), default=0)
        return text[:inside] + _wrapped(text[inside:], column + inside) if inside else text
    lines = [""]
    for start, end in itertools.pairwise([0, *cuts, len(text)]):
        if lines[-1] and column + len(lines[-1] + text[start:end].rstrip()) > 80:
            lines.append("")
        lines[-1] += text[start:end]
    return ("\n" + " " * column).join(_wrapped(line.rstrip(), column) for line in lines)

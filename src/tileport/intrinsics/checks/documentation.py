"""Guideline 3, and whether the documented declarations are the ones that TableGen defines."""

import difflib
import re
from collections.abc import Iterator, Sequence

from tileport.diagnostics.rules.intrinsics import WRONG_DECLARATION
from tileport.diagnostics.wording import counted
from tileport.intrinsics.checks.finding import Finding, code_of
from tileport.intrinsics.checks.flags import describe
from tileport.intrinsics.checks.roles import Role
from tileport.intrinsics.llvm.declarations import ELLIPSIS, Declaration
from tileport.intrinsics.llvm.usage import Entry, Usage, type_fits
from tileport.intrinsics.model import Intrinsic, return_type

# "The last three arguments are flags" and "the last boolean flag is as above" describe them without naming them.
_BY_POSITION = re.compile(r"\b(?:last|trailing|final) (\w+ )?(?:\w+ )?(?:argument|operand|flag)s?\b", re.IGNORECASE)
_NUMBERS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}


def check_documented(intrinsic: Intrinsic, flags: dict[int, Role], usage: Usage) -> Iterator[Finding]:
    if not flags:
        return
    entries = usage.entries_of(intrinsic)
    silent = [index for index in flags if not any(_describes(entry, intrinsic, index) for entry in entries)]
    if not silent:
        return
    listed = " and ".join(describe(intrinsic, index, flags[index]) for index in silent)
    if entries:
        message = f"the section at {entries[0].place.path}:{entries[0].place.line} does not describe the flag {listed}"
    elif usage.pages:
        message = f"{listed} is a flag, but {' and '.join(page.name for page in usage.pages)} has no declaration for it"
    else:
        message = f"{listed} is a flag, but no page documents it; name one with --docs"
    yield Finding(intrinsic.place, code_of(3), intrinsic.name, ",".join(map(str, silent)), message)


def _describes(entry: Entry, intrinsic: Intrinsic, index: int) -> bool:
    for sentence in _BY_POSITION.finditer(entry.prose):
        count = (sentence[1] or "one").strip().lower()
        if len(intrinsic.arguments) - index <= (int(count) if count.isdigit() else _NUMBERS.get(count, 1)):
            return True
    name = entry.name_of(intrinsic, index)
    if name is None:
        # A declaration that contradicts TableGen has a finding of its own, and cannot tell which name to look for.
        return contradiction(entry.declaration, intrinsic) is not None
    # The declarations and the text of one section often differ by a word: %cta_group_flag, and `cta_group`.
    mentions = set(re.findall(r"[%`](\w+(?:\.\w+)*)", entry.prose))
    mentions -= {parameter.name for parameter in entry.tail if parameter.name != name}
    words = set(name.split("_")) - {"flag"} or {name}
    return any(words <= set(mention.split("_")) for mention in mentions)


def check_declaration(entry: Entry, names: Sequence[str]) -> Iterator[Finding]:
    declaration = entry.declaration
    problems = (contradiction(declaration, intrinsic) for intrinsic in entry.intrinsics)
    problem = next(filter(None, problems), None)
    if not entry.intrinsics:
        nearest = difflib.get_close_matches(declaration.name, names, 1, 0.8)
        problem = "TableGen defines no intrinsic of this name" + (f"; the nearest is {nearest[0]}" if nearest else "")
    if problem:
        yield Finding(entry.place, WRONG_DECLARATION.code, declaration.name, str(declaration), problem)


def contradiction(declaration: Declaration, intrinsic: Intrinsic) -> str | None:
    documented = [parameter.type for parameter in declaration.parameters]
    results = declaration.returns.strip("{}").split(", ") if declaration.returns != "void" else []
    if not _list_fits(results, intrinsic.returns):
        return f"it is documented to return {declaration.returns}, but returns {return_type(intrinsic.returns)}"
    defined = f"({', '.join(intrinsic.types)})"
    if ELLIPSIS in documented:
        return None if _list_fits(documented, intrinsic.types) else f"its arguments do not fit TableGen's {defined}"
    if len(documented) != (count := len(intrinsic.types)):
        return f"it is documented with {counted(len(documented), 'argument')}, but TableGen has {count}: {defined}"
    for index, (parameter, argument) in enumerate(zip(declaration.parameters, intrinsic.arguments, strict=True)):
        if not type_fits(parameter.type, argument.type):
            return f"argument {index} is documented as {parameter.type}, but TableGen has {argument.type}: {defined}"
        if parameter.immediate and not argument.immediate:
            return f"argument {index} is documented as immarg, but has no ImmArg"
    return None


def _list_fits(documented: Sequence[str], defined: Sequence[str]) -> bool:
    """Whether the types agree, where "..." stands for any number of them."""
    reached = {0}
    for type_ in documented:
        if type_ == ELLIPSIS:
            reached = set(range(min(reached, default=len(defined) + 1), len(defined) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(defined) and type_fits(type_, defined[at])}
    return len(defined) in reached

"""What stands between a launch and its kernel, and so where a setting can go in."""

import ast
import re
from dataclasses import dataclass

from tileport.source.modules import Function
from tileport.source.nodes import called_name
from tileport.tune.in_place.grids import Doubt

_OWN = re.compile(r"(with_descriptors|tuned|persistent|remembered)(_\d+)?")
_DIVIDES = re.compile(r"\w+\['\w+'] % \w+\['\w+'] == 0")


@dataclass(frozen=True)
class Divisibility:
    """A heuristic `args[size] % args[block] == 0`, as for `EVEN_K`."""

    size: str
    block: str


class Decorators:
    def __init__(self, kernel: Function) -> None:
        if kernel.wrapping is not None or kernel.node.decorator_list[-1] is not kernel.jit_decorator:
            raise Doubt("`triton.jit` is not its innermost decorator")
        calls = [one for one in kernel.decorators[:-1] if isinstance(one, ast.Call)]
        named = {call: kernel.module.external_name(call.func) or "" for call in calls}
        self._heuristics = [call for call in calls if re.fullmatch(r"triton\.(\w+\.)*heuristics", named[call])]
        tuners = [call for call in calls if re.fullmatch(r"triton\.(\w+\.)*autotune", named[call])]
        own = {match[1]: call for call in calls if (match := _OWN.fullmatch(called_name(call)))}
        self.switch = own.get("with_descriptors")
        self.is_tuned, self.is_remembered = "tuned" in own, "remembered" in own
        # Another launcher may keep compiled kernels, and work out their grids by itself.
        self.are_known = len(kernel.decorators) - 1 == len([*self._heuristics, *tuners[:1], *own.values()])
        self.autotuner = tuners[0] if self.are_known and tuners else None
        self.innermost = own.get("persistent") or own.get("remembered") or self.switch or kernel.decorators[-1]
        # As far in as it can be, where it sees the most constants.
        following = [call for call in self._heuristics if _DIVIDES.search(ast.unparse(call))]
        self.below_tuned = [*tuners, *following, self.innermost][0] if self.are_known else self.innermost
        self._inner = kernel.decorators[kernel.decorators.index(self.below_tuned) :]
        self.inner_heuristics = sum(call in self._inner for call in self._heuristics)

    @property
    def chips(self) -> ast.List | None:
        """The `on` of its switch."""
        lists = (word.value for word in (self.switch.keywords if self.switch else ()) if word.arg == "on")
        return next((one for one in lists if isinstance(one, ast.List)), None)

    def reading_blocks(self) -> tuple[dict[str, Divisibility], set[str]]:
        """The flags that will follow a new block, and all arguments that another heuristic reads or sets."""
        if not self.are_known:
            raise Doubt("it has a decorator that tileport does not know")
        flags, tied = {}, set[str]()
        for call in self._heuristics:
            table = next(iter([*call.args, *(word.value for word in call.keywords)]), None)
            if not isinstance(table, ast.Dict):
                raise Doubt("its heuristics are not written out")
            for key, compute in zip(table.keys, table.values, strict=True):
                if not isinstance(key, ast.Constant) or not isinstance(compute, ast.Lambda):
                    raise Doubt("its heuristics are not written out")
                read = _arguments_read(compute)
                if call in self._inner and _DIVIDES.fullmatch(ast.unparse(compute.body)):
                    flags[str(key.value)] = Divisibility(*read)
                    tied.add(read[0])
                else:
                    tied |= {str(key.value), *read}
        return flags, tied


def _arguments_read(compute: ast.Lambda) -> list[str]:
    given = [parameter.arg for parameter in compute.args.args]
    nodes = list(ast.walk(compute.body))
    items = [node for node in nodes if isinstance(node, ast.Subscript) and getattr(node.value, "id", "") in given]
    keys = [str(item.slice.value) for item in items if isinstance(item.slice, ast.Constant)]
    if len(keys) != sum(getattr(node, "id", "") in given for node in nodes):
        raise Doubt("one of its heuristics may read any argument")
    return keys

"""From a random body to its modules: the signature, the decorators, the imports, and how calls are spelled."""

import ast
import random
import re

from benchmarks.fuzz.arguments import Needs
from benchmarks.fuzz.features import Feature
from benchmarks.fuzz.helpers import indented
from benchmarks.fuzz.inputs import CONSTANTS, SCALARS, TENSORS, TUPLES
from benchmarks.fuzz.programs import HELPERS, KERNEL, Program

_IMPORTS = ["import triton", "import triton.language as tl"]
_ANNOTATIONS = {
    **dict.fromkeys("MN", ("uint32", "uint32", "uint8", "int16", "int64", "uint64")),
    **dict.fromkeys(("K", "shift"), ("int8", "int16", "int64")),
    **dict.fromkeys(("stride_r", "stride_p"), ("uint32", "int64", "int16")),
    "limit": ("uint32", "int64", "int32"),
}
_PARAMETERS = {
    "load": (
        "pointer",
        "mask",
        "other",
        "boundary_check",
        "padding_option",
        "cache_modifier",
        "eviction_policy",
        "volatile",
    ),
    "store": ("pointer", "value", "mask"),
    **{f"atomic_{name}": ("pointer", "val", "mask") for name in ("add", "max", "min", "and", "or", "xor", "store")},
    "make_block_ptr": ("base", "shape", "strides", "offsets", "block_shape", "order"),
    "advance": ("base", "offsets"),
    "cdiv": ("x", "div"),
    "minimum": ("x", "y"),
    "maximum": ("x", "y"),
    "where": ("condition", "x", "y"),
    "arange": ("start", "end"),
    "program_id": ("axis",),
    "expand_dims": ("input", "axis"),
    "unsqueeze": ("x", "dim"),
    "cast": ("input", "dtype"),
    "range": ("arg1", "arg2", "step"),
}


def written(body: list[str], helpers: list[str], needs: Needs, rng: random.Random) -> Program:
    features = needs.features
    if Feature.TUPLES in features:
        body = _with_tuples(body, rng)
    names = [node for node in ast.walk(ast.parse("\n".join(body))) if isinstance(node, ast.Name)]
    parameters = _parameters(names, Feature.NARROW in features, rng)
    decorators = _decorators(parameters, needs, rng) if Feature.DECORATORS in features else []
    signature = ", ".join(name + annotation for name, annotation in parameters.items())
    kernel = "\n".join([*decorators, "@triton.jit", f"def {KERNEL}({signature}):", *indented(body)])
    trees = [ast.parse(text) for text in ("\n".join(helpers), kernel)]
    if Feature.SPELLINGS in features:
        _use_keywords(trees, rng)
    library, kernel = map(ast.unparse, trees)
    if library and Feature.MODULES in features:
        called = sorted(set(re.findall(r"\bhelper\d+", kernel)))
        if called and rng.random() < 0.5:
            head = f"from {HELPERS} import {', '.join(called)}"
        else:
            head, kernel = f"import {HELPERS} as lib", re.sub(r"\bhelper\d+", r"lib.\g<0>", kernel)
        texts = ["\n".join([*_IMPORTS, head, "", kernel]), "\n".join([*_IMPORTS, "", library])]
    else:
        texts = ["\n".join([*_IMPORTS, "", library, "", kernel])]
    renames = [Feature.SPELLINGS in features and rng.random() < 0.2 for _ in texts]
    return Program(
        *(
            re.sub(r"\btl\b", "lang", text) if is_renamed else text
            for text, is_renamed in zip(texts, renames, strict=True)
        )
    )


def _with_tuples(body: list[str], rng: random.Random) -> list[str]:
    """Some arguments come in tuples, which are unpacked first or indexed at each use."""
    docstring = body[: body[0].startswith('"')]
    text, unpacking = "\n".join(body[len(docstring) :]), []
    for name, members in rng.sample(list(TUPLES.items()), rng.choice([1, 1, 2, 3])):
        if rng.random() < 0.5 or re.search(rf"\b({'|'.join(members)}) [+-]?= ", text):
            unpacking.append(f"{', '.join(members)} = {name}")
        else:
            for position, member in enumerate(members):
                text = re.sub(rf"\b{member}\b", f"{name}[{position}]", text)
    return [*docstring, *unpacking, text]


def _parameters(names: list[ast.Name], annotates: bool, rng: random.Random) -> dict[str, str]:
    """Those that the body uses, each with its annotation. Any size or stride may be a constexpr."""
    used, share = {node.id for node in names}, rng.choice([0, 0, 0.3, 0.7])
    assigned = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    used -= {member for name, members in TUPLES.items() if name in used for member in members}
    parameters = {name: "" for name in (*TENSORS, *TUPLES, *SCALARS, *CONSTANTS) if name in used}
    for name in parameters:
        is_free = name in SCALARS and name not in assigned
        if name in CONSTANTS or (is_free and name != "first" and rng.random() < (0.75 if name in "TL" else share)):
            parameters[name] = ": tl.constexpr"
        elif is_free and annotates and name in _ANNOTATIONS and rng.random() < 0.25:
            parameters[name] = f": tl.{rng.choice(_ANNOTATIONS[name])}"
    return parameters


def _decorators(parameters: dict[str, str], needs: Needs, rng: random.Random) -> list[str]:
    """The judge runs an autotuner's first config that fits, so all must touch the same memory."""
    lines = []
    if rng.random() < 0.8:
        needs.fixed = {"BM": rng.choice([2, 4, 8, 8]), "BN": 16}
        configs = f"[triton.Config({needs.fixed}), triton.Config({needs.fixed}, num_warps=8)]"
        lines.append(f"@triton.autotune(configs={configs}, key={[name for name in 'MN' if name in parameters]})")
    if "FLAG" in parameters and "c_ptr" in parameters:
        lines.append("@triton.heuristics({'FLAG': lambda args: args['c_ptr'] is not None})")
    elif "stride_c" in parameters and "stride_r" in parameters:
        lines.append("@triton.heuristics({'stride_c': lambda args: min(args['stride_r'], 1)})")
    rng.shuffle(lines)
    return lines


def _use_keywords(trees: list[ast.Module], rng: random.Random) -> None:
    known = {f"tl.{name}": parameters for name, parameters in _PARAMETERS.items()}
    known |= {helper.name: tuple(parameter.arg for parameter in helper.args.args) for helper in trees[0].body}
    share = rng.choice([0.2, 0.5, 0.9])
    for call in [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]:
        is_plain = isinstance(getattr(call.func, "value", call.func), ast.Name)
        if is_plain and (parameters := known.get(ast.unparse(call.func))) and rng.random() < share:
            kept = rng.choice([0, rng.randint(0, len(call.args))])
            named = zip(parameters[kept:], call.args[kept:], strict=False)
            call.args, call.keywords = call.args[:kept], [*(ast.keyword(*pair) for pair in named), *call.keywords]
            rng.shuffle(call.keywords)

"""The table of operations: a row for each function and tensor method of `triton.language`, from 3.6 to 3.9.

To add a function, add its row. The parameters are Triton's, in order. `name+3.7` came in 3.7, `name-3.9` left in 3.9,
`*name` takes the remaining positions, and `.name` is only a method. `analysis.language` carries out the rules.
"""

import enum
import re
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

# What the result is, and its shape. The operand is the first parameter.
ValueRule = Literal[
    "lanewise",  # each lane comes from the same lane of the arguments
    "arithmetic",  # `operator` on the first two parameters
    "reduction",  # of the operand, along `axis`
    "scan",  # has the operand's shape, and mixes its lanes
    "unchanged",  # the operand
    "permute",  # the operand, with its axes in the order of the second parameter
    "reshape",  # the operand, in the shape of the second parameter
    "unsqueeze",  # the operand, with axes of size 1 at the second parameter
    "squeeze",  # the operand, without them
    "filled",  # a `shape`, or the operand's, with `value` or zero
    "access",  # through `pointer`
    "descriptor",  # makes or uses one
    "scalar",  # nothing else is known
    "opaque",  # not even its shape is known
    "advance", "arange", "assembly", "block pointer", "broadcast", "cast", "dot", "gather", "grid", "interleave",
    "join", "next power of 2", "pointer type", "ravel", "slice", "split", "swizzle", "top k", "where",
]  # fmt: skip
# The type of the result, where the rule does not work it out.
TypeRule = Literal[
    "any",
    "same",  # the operand's
    "widened",  # the operand's, which may be made 32 bits wide
    "sum",  # `dtype`, or the operand's with at least 32 bits. A bool counts as unsigned
    "float",
    "int1",
    "int32",
]


class Effect(enum.Flag):
    NONE = 0
    READS = enum.auto()
    WRITES = enum.auto()
    ORDERS = enum.auto()  # other accesses, unless it is asked not to
    OTHER = enum.auto()  # such as printing


READS, WRITES, ORDERS, OTHER = Effect.READS, Effect.WRITES, Effect.ORDERS, Effect.OTHER
ATOMIC = READS | WRITES | ORDERS
_VERSIONED = re.compile(r"([.*]?\w+)(?:([+-])3\.(\d+))?")


@dataclass(frozen=True)
class Operation:
    spelling: str
    signature: str
    rule: ValueRule
    type: TypeRule = "any"
    effect: Effect = Effect.NONE
    operator: str = ""  # a value of `ir.operators.Ops`

    @cached_property
    def name(self) -> str:
        return _words(self.spelling)[0].lstrip(".")

    def is_function_in(self, minor_version: int) -> bool:
        return self.name in _words(self.spelling, minor_version)

    def parameters(self, minor_version: int | None = None) -> list[str]:
        """Those of one version of Triton 3, or of all."""
        return list(_words(self.signature, minor_version))


@cache
def _words(text: str, minor_version: int | None = None) -> tuple[str, ...]:
    return tuple(
        word
        for word, sign, changed in _VERSIONED.findall(text)
        if not sign or minor_version is None or (minor_version >= int(changed)) == (sign == "+")
    )


_HINTS = "cache_modifier eviction_policy"
_EXTREME = "input axis return_indices return_indices_tie_break_left keep_dims"
_DOT_SCALED = "lhs lhs_scale lhs_format rhs rhs_scale rhs_format acc fast_math lhs_k_pack rhs_k_pack out_dtype"
_RANGE = "arg1 arg2 step num_stages loop_unroll_factor disallow_acc_multi_buffer flatten warp_specialize disable_licm"
_LOAD = f"pointer mask other boundary_check-3.9 padding_option-3.9 {_HINTS} volatile"

LANGUAGE = (
    # Memory
    Operation("load", _LOAD, "access", effect=READS),
    Operation("store", f"pointer value mask boundary_check-3.9 {_HINTS}", "access", effect=WRITES),
    Operation("atomic_add", "pointer val mask sem scope", "access", effect=ATOMIC),
    Operation("atomic_and", "pointer val mask sem scope", "access", effect=ATOMIC),
    Operation("atomic_cas", "pointer cmp val sem scope", "access", effect=ATOMIC),
    Operation("atomic_max", "pointer val mask sem scope", "access", effect=ATOMIC),
    Operation("atomic_min", "pointer val mask sem scope", "access", effect=ATOMIC),
    Operation("atomic_or", "pointer val mask sem scope", "access", effect=ATOMIC),
    Operation("atomic_xchg", "pointer val mask sem scope", "access", effect=ATOMIC),
    Operation("atomic_xor", "pointer val mask sem scope", "access", effect=ATOMIC),
    Operation("atomic_load+3.9", "pointer mask sem scope", "access", effect=READS | ORDERS),
    Operation("atomic_poll+3.9", "pointer expected_value sem scope timeout_ns", "access", "int1", READS | ORDERS),
    Operation("atomic_store+3.9", "pointer val mask sem scope", "access", effect=WRITES | ORDERS),
    Operation("make_block_ptr", "base shape strides offsets block_shape order", "block pointer"),
    Operation("advance-3.9", "base offsets", "advance"),
    Operation("make_tensor_descriptor", "base shape strides block_shape padding_option", "descriptor"),
    Operation("load_tensor_descriptor", "desc offsets", "descriptor", effect=READS),
    Operation("store_tensor_descriptor", "desc offsets value", "descriptor", effect=WRITES),
    # Other effects
    Operation("debug_barrier", "", "scalar", effect=ORDERS),
    Operation("device_assert", "cond msg mask", "scalar", effect=OTHER),
    Operation("device_print", "prefix *args hex", "scalar", effect=OTHER),
    Operation("expect_zero+3.8", "x mask", "lanewise", "same", OTHER),
    Operation("inline_asm_elementwise", "asm constraints args dtype is_pure pack", "assembly", effect=OTHER),
    # Indices and types
    Operation("program_id", "axis", "grid", operator="program_id"),
    Operation("num_programs", "axis", "grid", operator="num_programs"),
    Operation("arange", "start end", "arange"),
    Operation("swizzle2d", "i j size_i size_j size_g", "swizzle"),
    Operation("full", "shape value dtype", "filled"),
    Operation("zeros", "shape dtype", "filled"),
    Operation("zeros_like", "input", "filled"),
    Operation("cast", "input dtype fp_downcast_rounding bitcast", "cast"),
    Operation(".to", "input dtype fp_downcast_rounding bitcast", "cast"),
    Operation("to_tensor+3.9", "x", "lanewise", "same"),
    Operation("pointer_type", "element_ty address_space const", "pointer type"),
    # Arithmetic
    Operation("add", "x y sanitize_overflow", "arithmetic", operator="+"),
    Operation("sub", "x y sanitize_overflow", "arithmetic", operator="-"),
    Operation("mul", "x y sanitize_overflow", "arithmetic", operator="*"),
    Operation("cdiv", "x div", "arithmetic", operator="cdiv"),
    Operation("minimum", "x y propagate_nan", "arithmetic", operator="min"),
    Operation("maximum", "x y propagate_nan", "arithmetic", operator="max"),
    Operation(".logical_and", "input other", "arithmetic", operator="and"),
    Operation(".logical_or", "input other", "arithmetic", operator="or"),
    Operation("where", "condition x y", "where"),
    Operation("abs", "x", "lanewise", "same"),
    Operation("ceil", "x", "lanewise", "float"),
    Operation("clamp", "x min max propagate_nan", "lanewise"),
    Operation("cos", "x", "lanewise", "float"),
    Operation("div_rn", "x y", "lanewise", "float"),
    Operation("erf", "x", "lanewise", "float"),
    Operation("exp", "x", "lanewise", "float"),
    Operation("exp2", "x", "lanewise", "float"),
    Operation("fdiv", "x y ieee_rounding approx+3.9", "lanewise", "float"),
    Operation("floor", "x", "lanewise", "float"),
    Operation("fma", "x y z", "lanewise", "float"),
    Operation("log", "x", "lanewise", "float"),
    Operation("log2", "x", "lanewise", "float"),
    Operation("rsqrt", "x", "lanewise", "float"),
    Operation("sigmoid", "x", "lanewise", "float"),
    Operation("sin", "x", "lanewise", "float"),
    Operation("sqrt", "x", "lanewise", "float"),
    Operation("sqrt_rn", "x", "lanewise", "float"),
    Operation("umulhi", "x y", "lanewise"),
    Operation("map_elementwise", "scalar_fn *args pack", "opaque"),
    Operation("dot", "input other acc input_precision allow_tf32 max_num_imprecise_acc out_dtype", "dot"),
    Operation("dot_scaled", _DOT_SCALED, "opaque", "float"),
    # Random numbers
    Operation("rand", "seed offset n_rounds", "lanewise", "float"),
    Operation("randn", "seed offset n_rounds", "lanewise", "float"),
    Operation("randint", "seed offset n_rounds", "lanewise"),
    Operation("uint_to_uniform_float", "x", "lanewise", "float"),
    Operation("rand4x", "seed offsets n_rounds", "opaque"),
    Operation("randn4x", "seed offset n_rounds", "opaque"),
    Operation("randint4x", "seed offset n_rounds", "opaque"),
    Operation("pair_uniform_to_normal", "u1 u2", "opaque"),
    Operation("philox", "seed c0 c1 c2 c3 n_rounds", "opaque"),
    Operation("philox_impl", "c0 c1 c2 c3 k0 k1 n_rounds", "opaque"),
    # Along an axis
    Operation("sum", "input axis keep_dims dtype", "reduction", "sum"),
    Operation("max", _EXTREME, "reduction", "widened"),
    Operation("min", _EXTREME, "reduction", "widened"),
    Operation("argmax", "input axis tie_break_left keep_dims", "reduction", "int32"),
    Operation("argmin", "input axis tie_break_left keep_dims", "reduction", "int32"),
    Operation("xor_sum", "input axis keep_dims", "reduction", "same"),
    Operation("reduce_or", "input axis keep_dims", "reduction", "same"),
    Operation("reduce", "input axis combine_fn keep_dims", "reduction", "same"),
    Operation("cumsum", "input axis reverse dtype", "scan", "sum"),
    Operation("cumprod", "input axis reverse dtype+3.9", "scan"),
    Operation("associative_scan", "input axis combine_fn reverse", "scan", "same"),
    Operation("softmax", "x dim keep_dims ieee_rounding", "scan", "float"),
    Operation("flip", "x dim", "scan", "same"),
    Operation("sort", "x dim descending", "scan", "same"),
    Operation("bitonic_merge", "x dim descending", "scan", "same"),
    Operation("topk", "x k dim descending+3.8", "top k", "same"),
    Operation("histogram", "input num_bins mask", "opaque", "int32"),
    Operation("gather", "src index axis", "gather", "same"),
    # Shapes
    Operation("trans", "input *dims", "permute"),
    Operation("permute", "input *dims", "permute"),
    Operation("reshape", "input *shape can_reorder", "reshape"),
    Operation("view", "input *shape", "reshape"),
    Operation("expand_dims", "input axis", "unsqueeze"),
    Operation("squeeze+3.7", "x dim", "squeeze"),
    Operation("unsqueeze+3.7", "x dim", "unsqueeze"),
    Operation("ravel", "x can_reorder", "ravel"),
    Operation(".item", "input", "reshape"),
    Operation("broadcast", "input other", "broadcast"),
    Operation("broadcast_to", "input *shape", "broadcast"),
    Operation("join", "a b", "join"),
    Operation("interleave", "a b", "interleave"),
    Operation("split", "a", "split", "same"),
    Operation("cat", "input other can_reorder dim+3.7", "opaque"),
    # For the compiler
    Operation("multiple_of", "input values", "unchanged"),
    Operation("max_contiguous", "input values", "unchanged"),
    Operation("max_constancy", "input values", "unchanged"),
    Operation("constexpr", "value", "unchanged"),
    Operation("condition", "arg1 disable_licm", "unchanged"),
    Operation("tuple", "args type", "unchanged"),
    Operation("assume", "cond", "opaque"),
    Operation("static_assert", "cond msg", "opaque"),
    Operation("static_print", "*values sep end file flush", "opaque"),
    Operation("range", _RANGE, "opaque"),
    Operation("static_range", "arg1 arg2 step", "opaque"),
    Operation("slice", "start stop step", "opaque"),
    Operation("dtype", "name", "opaque"),
    Operation("block_type", "element_ty shape", "opaque"),
    Operation("aggregate_replace+3.8", "instance", "opaque"),
)

# What kernels call in Python's builtins, `triton` itself, `triton.language.extra`, Triton-Ascend and older versions.
_ELSEWHERE = (
    Operation("builtin_min", "x *others", "arithmetic", operator="min"),
    Operation("builtin_max", "x *others", "arithmetic", operator="max"),
    Operation("next_power_of_2", "n", "next power of 2"),
    Operation("gdc_wait", "", "scalar", effect=ORDERS),
    Operation("gdc_launch_dependents", "", "scalar", effect=ORDERS),
    Operation("get_int_dtype", "bitwidth signed", "opaque"),
    Operation("cuda_capability_geq", "major minor", "opaque"),
    Operation("globaltimer", "", "scalar"),
    Operation("smid", "", "scalar", "int32"),
    Operation("num_threads", "", "scalar"),
    Operation("num_warps", "", "scalar"),
    Operation("extract_slice", "ful offsets sizes strides", "slice"),
    Operation("insert_slice", "ful sub offsets sizes strides", "slice"),
    Operation("get_element", "src indice", "scalar"),
    Operation(".scatter", "desc value x_offsets y_offset", "descriptor", effect=WRITES),
    Operation("_experimental_make_tensor_descriptor", "base shape strides block_shape", "descriptor"),
    Operation("_experimental_descriptor_load", "desc_pointer offsets shape dtype", "descriptor", effect=READS),
    Operation("_experimental_descriptor_store", "desc_pointer value offsets", "descriptor", effect=WRITES),
)

OPERATIONS = {operation.name: operation for operation in (*LANGUAGE, *_ELSEWHERE)}


def following(*rules: ValueRule) -> frozenset[str]:
    """The names of the operations that follow one of these rules."""
    return frozenset(name for name, operation in OPERATIONS.items() if operation.rule in rules)


def having(effect: Effect) -> frozenset[str]:
    """The names of the operations that have any part of this effect."""
    return frozenset(name for name, operation in OPERATIONS.items() if operation.effect & effect)


def giving(*types: TypeRule) -> frozenset[str]:
    """The names of the operations whose result has one of these types."""
    return frozenset(name for name, operation in OPERATIONS.items() if operation.type in types)


ATOMICS = following("access") & having(ORDERS)
POINTER_API = following("access", "block pointer", "advance")
INDEX_ARITHMETIC = following("arithmetic", "cast", "grid") | {"min", "max"}  # and Python's own, as they are spelt
DESCRIPTOR_METHODS = {
    "load": "desc offsets",
    "gather": "desc x_offsets y_offset",
    "scatter": OPERATIONS["scatter"].signature,
    **dict.fromkeys(("store", *sorted(ATOMICS)), "desc offsets value"),
}

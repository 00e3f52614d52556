"""The pure operations that atoms and lowered terms are made of."""

import ast
import enum


class Ops(enum.Enum):
    """Each value is the operation's spelling in Python, or its name."""

    ADD = "+"
    SUB = "-"
    MUL = "*"
    NEG = "neg"
    TRUE_DIV = "/"
    POW = "**"
    DIV = "//"
    MOD = "%"
    CDIV = "cdiv"
    MIN = "min"
    MAX = "max"
    SHL = "<<"
    SHR = ">>"
    BIT_AND = "&"
    BIT_OR = "|"
    BIT_XOR = "^"
    INVERT = "~"
    LT = "<"
    LE = "<="
    GT = ">"  # atoms hold these two as their mirror images
    GE = ">="
    EQ = "=="
    NE = "!="
    IN = "in"
    NOT_IN = "not in"
    IS_NONE = "is None"
    IS_NOT_NONE = "is not None"
    NOT = "not"
    AND = "and"
    OR = "or"
    SELECT = "select"  # `a if test else b`, which computes one side
    WHERE = "where"
    ITEM = "item"
    PROGRAM_ID = "program_id"
    NUM_PROGRAMS = "num_programs"
    NEXT_POWER_OF_2 = "next_power_of_2"

    # Of `(condition, lane)`: the first lane where the condition holds, and one past the last.
    FIRST_LIVE = "first_live"
    END_OF_LIVE = "end_of_live"

    LOWEST = "first_row"  # the least of zero and all the lanes of a tensor

    AT_LAUNCH = "at_launch"  # a test of arguments that the host makes, and passes on as a constexpr

    # Of a tensor argument.
    STEPS_BEFORE = "steps_before"  # and of a stride: how many of those its storage holds before it
    ELEMENT_SIZE = "element_size"
    ELEMENTS_IN_16_BYTES = "elements_in_16_bytes"

    # What is read from host code and from support functions.
    BIT_LENGTH = "bit_length"
    CONTIGUOUS = "contiguous"
    DESCRIPTOR = "descriptor"
    DTYPE = "dtype"
    FILLS_A_ROW = "fills_a_row"
    FITS_INT32 = "fits_int32"
    FRESH = "fresh"
    IS_CONTIGUOUS = "is_contiguous"
    LIKE = "like"
    NUMEL = "numel"
    RANK = "rank"  # of a shape
    ROUND_UP = "round_up"
    ROWS = "rows"
    SHAPE = "shape"
    SLICE = "slice"
    STARRED = "starred"
    STRIDE = "stride"
    TRANSPOSED = "transposed"
    TUPLE = "tuple"
    UNKNOWN = "unknown"
    VIEW = "view"

    __hash__ = object.__hash__  # Enum's own is written in Python, and these are hashed all the time

    def __str__(self) -> str:
        return str(self._value_)


COMPARISONS = frozenset({Ops.LT, Ops.LE, Ops.GT, Ops.GE, Ops.EQ, Ops.NE})
CONDITIONS = COMPARISONS | {Ops.NOT, Ops.AND, Ops.OR, Ops.IS_NONE, Ops.IS_NOT_NONE, Ops.AT_LAUNCH}
BITWISE = frozenset({Ops.BIT_AND, Ops.BIT_OR, Ops.BIT_XOR})
RING = frozenset({Ops.ADD, Ops.SUB, Ops.MUL, Ops.NEG})  # exact modulo the size of their type, even if they wrap
ROUNDED = frozenset({Ops.DIV, Ops.MOD, Ops.CDIV})  # below zero, constants and run-time values differ in these
LIVE_RANGE = frozenset({Ops.FIRST_LIVE, Ops.END_OF_LIVE})
OVER_LANES = LIVE_RANGE | {Ops.LOWEST}
GRID = frozenset({Ops.PROGRAM_ID, Ops.NUM_PROGRAMS})
ALWAYS_INT32 = CONDITIONS | LIVE_RANGE | GRID | {Ops.ELEMENTS_IN_16_BYTES}  # or narrower

MIRRORED = {Ops.LT: Ops.GT, Ops.LE: Ops.GE, Ops.GT: Ops.LT, Ops.GE: Ops.LE, Ops.EQ: Ops.EQ, Ops.NE: Ops.NE}
OPPOSITE = {Ops.LT: Ops.GE, Ops.LE: Ops.GT, Ops.EQ: Ops.NE, Ops.NE: Ops.EQ}

FROM_SYNTAX: dict[type[ast.AST], Ops] = {
    **{ast.Add: Ops.ADD, ast.Sub: Ops.SUB, ast.Mult: Ops.MUL, ast.Div: Ops.TRUE_DIV, ast.FloorDiv: Ops.DIV},
    **{ast.Mod: Ops.MOD, ast.Pow: Ops.POW, ast.LShift: Ops.SHL, ast.RShift: Ops.SHR},
    **{ast.BitAnd: Ops.BIT_AND, ast.BitOr: Ops.BIT_OR, ast.BitXor: Ops.BIT_XOR, ast.And: Ops.AND, ast.Or: Ops.OR},
    **{ast.Lt: Ops.LT, ast.LtE: Ops.LE, ast.Gt: Ops.GT, ast.GtE: Ops.GE, ast.Eq: Ops.EQ, ast.NotEq: Ops.NE},
}

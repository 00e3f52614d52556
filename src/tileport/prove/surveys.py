"""What the workers tell the directing process about a kernel."""

from dataclasses import dataclass, field
from typing import Any

from tileport.prove.signatures import Parameter


@dataclass
class Survey:
    """Its parameters and decorators. Values are as a recording holds them."""

    names: list[str]
    constexprs: list[str] = field(default_factory=list)
    defaults: dict[str, Any] = field(default_factory=dict)
    configs: list[dict[str, Any]] = field(default_factory=list)  # of its autotuner, without launch options
    heuristics: dict[str, str] = field(default_factory=dict)
    hooks: set[str] = field(default_factory=set)  # each config, with what runs before it
    habits: set[str] = field(default_factory=set)  # how its autotuner prunes them, and what it does to the tensors


@dataclass
class Lowered:
    pickled: bytes = b""  # for the prover: terms are shared within a process, and this one has threads
    parameters: list[Parameter] = field(default_factory=list)
    failure: str = ""
    is_unfit: bool = False  # such a launch never runs, so there is nothing to prove of it
    compiles: bool = True  # in every case
    gathers: bool = False
    unbounded: list[str] = field(default_factory=list)  # the integers that its launch check lets go beyond int32
    adds_integers: bool = False  # its wrapper passes some, whose type depends on their value

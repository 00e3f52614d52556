"""An annotation can give a pointer another type than its tensor has. Checks and host descriptors go by the tensor."""

import re

from tileport.analysis.tiles import Tile
from tileport.descriptors.plan.model import Need, Requirement
from tileport.descriptors.plan.obligations import host_guards
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import Param
from tileport.ir.base_pointer import origins
from tileport.ir.trace import Trace

_ELEMENT = re.compile(r"\b(bfloat|bf|float|fp|uint|u|int|i)(8|16|32|64)(?:_t)?\b")
_TORCH_PREFIXES = {"bf": "bfloat", "fp": "float", "u": "uint", "i": "int"}


def annotated_types(trace: Trace, tile: Tile) -> list[Requirement]:
    """That the two agree. Raises Refusal."""
    requirements = []
    for tensor in origins(tile.base, trace.arithmetic):
        if isinstance(tensor, Param) and re.search(r"pointer_type|\*", tensor.annotation):
            element = _ELEMENT.search(tensor.annotation)
            if element is None:
                raise Refusal(unsupported.UNKNOWN_ADDRESS, f"the annotation of `{tensor}` gives it an unknown type")
            dtype = _TORCH_PREFIXES.get(element.group(1), element.group(1)) + element.group(2)
            requirements.append(Requirement(Need.DTYPE, host_guards(tile.variant.guards), tensor, dtypes=(dtype,)))
    return requirements

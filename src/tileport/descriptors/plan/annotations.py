"""An annotation can give a pointer another type than its tensor has. Checks and host descriptors go by the tensor."""

from tileport.analysis.tiles import Tile
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import Param
from tileport.ir.base_pointer import origins
from tileport.ir.dtypes import INT1
from tileport.ir.requirements import Need, Requirement
from tileport.ir.trace import Trace


def annotated_types(trace: Trace, tile: Tile) -> list[Requirement]:
    """That the two agree. Raises Refusal."""
    requirements = []
    for tensor in origins(tile.base, trace.arithmetic):
        if isinstance(tensor, Param) and tensor.is_pointer:
            if tensor.dtype is None or tensor.dtype == INT1:
                raise Refusal(unsupported.UNKNOWN_ADDRESS, f"the annotation of `{tensor}` gives it an unknown type")
            requirement = Requirement(Need.DTYPE, element=tensor, dtypes=(tensor.dtype.name,))
            requirements.append(requirement.under(tile.variant.guards))
    return requirements

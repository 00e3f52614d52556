"""What a planned access requires of types and magnitudes: integers in its bounds, and coordinates within int32."""

from tileport.analysis.integers import integer_sources
from tileport.analysis.signs import as_inequality
from tileport.backends.tma import ATOMIC_DTYPES
from tileport.descriptors.plan.model import AccessPlan, Dimension, Form, Need
from tileport.descriptors.plan.obligations import Obligations
from tileport.ir.atoms import Guard, Width, atoms, is_const, is_op, on_host, only_on_device
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO

INTEGER_DTYPES = ("int32", "int64")  # the others wrap around when the terms of a comparison change sides


def require_types_and_ranges(plan: AccessPlan, obligations: Obligations) -> None:
    tile = plan.tile
    if tile.access.operation in ATOMIC_DTYPES:
        obligations.require_of_elements(Need.DTYPE, dtypes=ATOMIC_DTYPES[tile.access.operation])
    if plan.form in (Form.SCALAR, Form.ELEMENTS):
        return  # these keep the original's own address and mask
    # Rounding made no difference, and `x < n` was the same as `x <= n - 1`: both hold only for integers.
    cast = set(obligations.trace.taken_as_integers)
    slacks = (as_inequality(Guard(bound.condition, True)) for bound in tile.mask.bounds if bound.condition is not None)
    compared = [integer_sources(slack) or set() for slack in slacks if slack is not None]
    in_address = integer_sources(tile.address - tile.base.poly) or set()
    for source in sorted(set().union(*compared) | (cast & in_address)):
        if source in obligations.trace.tensors:
            obligations.require_dtype(source, INTEGER_DTYPES)
        elif source.poly not in tile.shape:
            obligations.require(Need.INTEGER, source.poly)
    for dimension in plan.dimensions[:-1] if plan.form is Form.WINDOW else plan.dimensions:
        _require_int32(plan, dimension, obligations)


def _require_int32(plan: AccessPlan, dimension: Dimension, obligations: Obligations) -> None:
    extent, is_rows = dimension.extent, plan.form is Form.ROWS and dimension.axis is None
    index = plan.rows if is_rows else dimension.origin
    if extent is not None and on_host(extent):
        if extent.constant is None and not is_const(extent):
            obligations.require(Need.INT32, extent)
        return
    if extent is not None and not is_const(passed_in := extent - extent.having(only_on_device)):
        obligations.require(Need.INT32, passed_in)
    is_wide = any(atom.width is not Width.NARROW for atom in atoms(index + (extent or ZERO) * 2))
    fits = index.constant is not None or is_op(index.symbol, Ops.PROGRAM_ID)
    if is_wide or (plan.tile.width is not Width.NARROW and not fits) or (dimension.axis is None and index.degree > 1):
        obligations.require_of_elements(Need.FEW_STEPS, dimension.stride if on_host(dimension.stride) else ONE)

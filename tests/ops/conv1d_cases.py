"""Inputs for `causal_conv1d_update`, and the PyTorch reference that its results are held to."""

import random
from dataclasses import dataclass, fields

import torch

from tileport.ops import causal_conv1d_update

LAYOUTS = ("channels", "columns", "sliced", "scattered", "shifted")
TOLERANCES = {
    torch.float32: 1e-5,
    torch.float16: 6e-4,
    torch.bfloat16: 4e-3,
}  # the narrow ones: half a unit, rounded up
STATE_ROWS = 7


def reference(x, conv_state, weight, bias, activation, cache_seqlens, conv_state_indices, repeats):
    """The output in float64. Like the operator it updates the state in place, here one token at a time."""
    tokens = x if x.dim() == 3 else x[..., None]
    rows, dim, length = conv_state.shape
    out = torch.zeros(tokens.shape, dtype=torch.float64)
    old = conv_state.clone()
    for row, index in enumerate(range(len(x)) if conv_state_indices is None else conv_state_indices.tolist()):
        if not 0 <= index < rows:
            continue
        cached = (old if repeats == "last" else conv_state)[index].clone()
        start = 0 if cache_seqlens is None else int(cache_seqlens[row])
        before = cached[:, [(start + back) % length for back in range(1 - weight.shape[1], 0)]]
        signal = torch.cat([before, tokens[row]], 1).double()
        out[row] = torch.conv1d(signal, weight.double()[:, None], None if bias is None else bias.double(), groups=dim)
        for token in range(tokens.shape[2]):
            if cache_seqlens is None:
                cached = torch.cat([cached[:, 1:], tokens[row, :, token, None]], 1)
            else:
                cached[:, (start + token) % length] = tokens[row, :, token]
        conv_state[index] = cached
    return (torch.nn.functional.silu(out) if activation else out).reshape(x.shape)


def laid_out(layout, rows, dim, columns, dtype):
    """A random (rows, dim, columns) view. Some layouts leave gaps, which must not change."""
    if layout == "channels":
        return torch.randn(rows, columns, dim).to(dtype).transpose(1, 2)
    if layout == "columns":
        return torch.randn(rows, dim, columns).to(dtype)
    if layout == "sliced":
        return torch.randn(rows + 2, dim + 1, columns + 2).to(dtype)[1:-1, :dim, 2:]
    if layout == "scattered":
        return torch.randn(2 * columns, rows, 3 * dim).to(dtype)[::2, :, ::3].permute(1, 2, 0)
    assert layout == "shifted", layout
    return torch.randn(rows, columns, dim + 8).to(dtype)[:, :, 8:].transpose(1, 2)


def whole_storage(tensor):
    return tensor.as_strided((tensor.untyped_storage().nbytes() // tensor.itemsize,), (1,), 0)


def copied(value, device="cpu"):
    """A copy with the same strides and the same surroundings."""
    if not isinstance(value, torch.Tensor):
        return value
    return whole_storage(value).to(device, copy=True).as_strided(value.shape, value.stride(), value.storage_offset())


@dataclass(frozen=True)
class Case:
    dim: int = 40
    tokens: int | None = None  # None: x has two axes
    length: int = 3
    width: int = 4
    dtype: torch.dtype = torch.float16
    weight_dtype: torch.dtype | None = None
    activation: str | None = "silu"
    bias: bool = True
    circular: bool = False
    indices: tuple[int, ...] | None = (4, -1, 0)
    integers: torch.dtype = torch.int32
    repeats: str = "unique"
    x_layout: str = "channels"
    state_layout: str = "columns"
    weight_layout: str = "columns"

    def __str__(self):
        changed = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        return " ".join(f"{name}={getattr(self, name)}"[:40] for name in changed) or "default"

    def arguments(self, device="cpu"):
        torch.manual_seed(0)
        batch, rows = (3, 3) if self.indices is None else (len(self.indices), max(STATE_ROWS, len(self.indices)))
        x = laid_out(self.x_layout, batch, self.dim, self.tokens or 1, self.dtype)
        weight = laid_out(self.weight_layout, 2, self.dim, self.width, self.weight_dtype or self.dtype)
        step = 2 if self.weight_layout == "scattered" else 1
        positions = torch.randint(-3, 4 * self.length, (step * batch,), dtype=self.integers)[::step]
        indices = torch.tensor(self.indices or (), dtype=self.integers).repeat_interleave(step)[::step]
        arguments = {
            "x": x if self.tokens else x[..., 0],
            "conv_state": laid_out(self.state_layout, rows, self.dim, self.length, self.dtype),
            "weight": weight[0],
            "bias": torch.randn(step * self.dim).to(weight.dtype)[::step] if self.bias else None,
            "activation": self.activation,
            "cache_seqlens": positions if self.circular else None,
            "conv_state_indices": None if self.indices is None else indices,
            "repeats": self.repeats,
        }
        return {name: copied(value, device) for name, value in arguments.items()}


def check(update, arguments):
    """Run `update`, and compare its output, and every byte round every input, with the reference's."""
    expected = {name: copied(value) for name, value in arguments.items()}
    wanted = reference(**expected)
    out = update(**arguments)
    assert (out.shape, out.dtype) == (wanted.shape, arguments["x"].dtype)
    torch.testing.assert_close(out.cpu().double(), wanted, rtol=TOLERANCES[out.dtype], atol=1e-5)
    for name, value in arguments.items():
        if isinstance(value, torch.Tensor):
            assert torch.equal(whole_storage(value).cpu(), whole_storage(expected[name])), f"{name} is wrong"


def random_cases(seed, count, dims=(1, 7, 40, 48, 259, 272)):
    """Every option drawn independently, so that a few dozen cases hold nearly all pairs of values."""
    draw = random.Random(seed).choice

    def case():
        width, repeats = draw(range(2, 7)), draw(("serial", "serial", "last", "unique", "error"))
        repeated = [(2, 5, 2, -1, 2), (3, 3), (0, 99, 6, 6, 0, 99)]
        distinct = [None, (6,), (4, -1, 0, -1), (STATE_ROWS, 1, -5)]
        return Case(
            dim=draw(dims),
            tokens=draw((None, 1, 2, 3, 4, 7, 19)),
            length=width - 1 + draw((0, 0, 0, 1, 2, 3, 18)),
            width=width,
            dtype=draw(list(TOLERANCES)),
            weight_dtype=draw((None, None, *TOLERANCES)),
            activation=draw((None, "silu", "swish")),
            bias=draw((True, False)),
            circular=draw((True, False, False)),
            indices=draw(repeated + distinct[:1] if repeats in ("serial", "last") else distinct),
            integers=draw((torch.int32, torch.int64)),
            repeats=repeats,
            x_layout=draw(LAYOUTS + LAYOUTS[:2]),
            state_layout=draw(LAYOUTS + LAYOUTS[:2]),
            weight_layout=draw(LAYOUTS + LAYOUTS[:2]),
        )

    return [case() for _ in range(count)]


def check_far_row(update, length, device):
    """Row 2 starts 2**31 elements in. Only the pages that are touched take memory on a CPU."""
    arguments = Case(indices=(2,), length=length, x_layout="columns").arguments(device)
    near = arguments["conv_state"][:3]
    far = torch.empty_strided(near.shape, (2**30, *near.stride()[1:]), dtype=near.dtype, device=device).copy_(near)
    assert torch.equal(update(**arguments | {"conv_state": far}), update(**arguments))
    assert torch.equal(far, near)


def check_traced(compiler, device):
    """The state is a view made inside the graph, the weight is a parameter, and the batch size changes."""

    @torch.compile(backend=compiler, fullgraph=True)
    def step(x, cache, weight, *others, repeats):
        return causal_conv1d_update(x * 1, cache.transpose(1, 2), weight, *others, repeats=repeats) * 1

    def update(x, conv_state, weight, repeats, **others):
        return step(x, conv_state.transpose(1, 2), torch.nn.Parameter(weight), *others.values(), repeats=repeats)

    for indices in [(1, 4, 1), (0, -1, 3, 3, 2)]:
        check(update, Case(tokens=2, state_layout="channels", indices=indices, repeats="serial").arguments(device))

"""Calls of the drop-ins for vLLM and sglang, and the PyTorch reference that their results are held to."""

import itertools
import random
from dataclasses import dataclass, replace

import torch

from tests.ops.conv1d_cases import LAYOUTS, TOLERANCES, Case, copied, laid_out, whole_storage
from tileport import ops

UPDATES = {"vllm": ops.vllm.causal_conv1d_update, "sglang": ops.sglang.causal_conv1d_update}
ACCEPTED = {"vllm": "num_accepted_tokens", "sglang": "num_accept_tokens"}
NULL = {"vllm": "null_block_id", "sglang": "pad_slot_id"}
DEFAULT_NULL = {"vllm": 0, "sglang": -1}
WINDOWS = ("dense", "transposed", "overlapping", "overlapping, transposed")


@dataclass(frozen=True)
class EngineCase:
    """All that a kernel is compiled for. The values, indices, lengths and trees come from a seed."""

    engine: str = "vllm"
    batch: int = 3
    dim: int = 40
    tokens: int | None = None  # None: x has two axes
    width: int = 4
    spare: int = 0  # columns, steps and rows beyond those that are needed
    dtype: torch.dtype = torch.float16
    state_dtype: torch.dtype | None = None
    weight_dtype: torch.dtype | None = None
    integers: torch.dtype = torch.int32
    activation: str | bool | None = "silu"
    bias: bool = True
    indices: str | None = "vector"  # or "table", or a "column" of one
    null: int | str | None = "default"
    speculative: bool = False
    packed: bool = False
    out: str | None = None  # its layout
    pdl: bool = False
    validate: bool = False
    windows: str | None = None
    tree: bool = False
    x_layout: str = "channels"
    state_layout: str = "channels"
    weight_layout: str = "columns"

    __str__ = Case.__str__

    def arguments(self, device="cpu", seed=0):
        torch.manual_seed(seed)
        draw, batch, tokens, history = random.Random(seed), self.batch, self.tokens or 1, self.width - 1
        rows, length = batch + 3, history + self.speculative * (tokens - 1) + self.spare
        weight = laid_out(self.weight_layout, 1, self.dim, self.width, self.weight_dtype or self.dtype)[0]
        arguments = {
            "x": self._tokens(self.x_layout),
            "conv_state": laid_out(self.state_layout, rows, self.dim, length, self.state_dtype or self.dtype),
            "weight": weight,
            "bias": torch.randn(self.dim).to(weight.dtype) if self.bias else None,
            "activation": self.activation,
            "validate_data": self.validate,
        }
        null = DEFAULT_NULL[self.engine] if self.null == "default" else self.null
        if self.null != "default":
            arguments[NULL[self.engine]] = null
        if self.indices:
            chosen = draw.sample(range(rows), batch)
            chosen[1:] = [null if null is not None and draw.random() < 0.2 else index for index in chosen[1:]]
            table = self._integers([[index, rows - 1] for index in chosen])
            arguments["conv_state_indices"] = {"vector": table[:, 0].clone(), "column": table[:, 0], "table": table}[
                self.indices
            ]
        if self.speculative:
            counts = [draw.randint(1, length - history + 1) for _ in range(batch + self.spare)]
            arguments[ACCEPTED[self.engine]] = self._integers(counts)
        if self.packed:
            lengths = [draw.choice((tokens, draw.randint(0, tokens))) for _ in range(batch)]
            arguments |= {
                "query_start_loc": self._integers(list(itertools.accumulate(lengths, initial=self.spare))),
                "max_query_len": tokens,
            }
        if self.out:
            arguments["out"] = self._tokens(self.out)
        if self.pdl:
            arguments["enable_pdl"] = True
        if self.windows:
            arguments["intermediate_conv_window"] = self._windows(batch + 1, tokens + self.spare)
            arguments["intermediate_state_indices"] = self._integers(draw.sample(range(batch + 1), batch))
        if self.tree:
            children, siblings = zip(*(random_tree(draw, tokens) for _ in range(batch + self.spare)), strict=True)
            arguments["retrieve_next_token"] = self._integers(children)
            arguments["retrieve_next_sibling"] = self._integers(siblings)
            arguments["retrieve_parent_token"] = self._integers([[-7] * tokens] * len(children))
        return {name: copied(value, device) for name, value in arguments.items()}

    def _integers(self, values):
        return torch.tensor(values, dtype=self.integers)

    def _tokens(self, layout):
        if self.packed:
            return laid_out(layout, 1, self.dim, self.batch * self.tokens + self.spare, self.dtype)[0].T
        x = laid_out(layout, self.batch, self.dim, self.tokens or 1, self.dtype)
        return x if self.tokens else x[..., 0]

    def _windows(self, slots, steps):
        layout = "channels" if "transposed" in self.windows else "columns"
        history, dtype = self.width - 1, self.state_dtype or self.dtype
        if "overlapping" in self.windows:
            return laid_out(layout, slots, self.dim, steps + history - 1, dtype).unfold(2, history, 1).transpose(1, 2)
        return laid_out(layout, slots * steps, self.dim, history, dtype).unflatten(0, (slots, steps))


def random_tree(draw, tokens):
    """Each token's first child and next sibling."""
    children, siblings = [-1] * tokens, [-1] * tokens
    for token in reversed(range(1, tokens)):
        parent = draw.randrange(max(token - 3, 0), token)
        siblings[token], children[parent] = children[parent], token
    return children, siblings


def random_engine_cases(engine, seed, count, dims=(1, 7, 40, 48, 72), batches=(1, 2, 3)):
    """Every option drawn independently, but for combinations that the engine's own kernel cannot run."""
    draw = random.Random(seed).choice
    layouts, dtypes = LAYOUTS + 2 * LAYOUTS[:2], list(TOLERANCES)

    def case():
        common = EngineCase(
            engine,
            batch=draw(batches),
            dim=draw(dims),
            tokens=draw((None, 1, 2, 2, 3, 4, 4, 5, 8, 19)),
            spare=draw((0, 0, 1, 2)),
            dtype=draw(dtypes),
            state_dtype=draw((None, None, None, *dtypes)),
            weight_dtype=draw((None, None, None, *dtypes)),
            integers=draw((torch.int32, torch.int64)),
            activation=draw((None, False, True, "silu", "swish")),
            bias=draw((True, False)),
            indices=draw(("vector", "column")),
            null=draw(("default", "default", None, -1, 2)),
            speculative=draw((True, False)),
            x_layout=draw(layouts + 3 * LAYOUTS[:1]),
            state_layout=draw(layouts),
            weight_layout=draw(layouts + 3 * LAYOUTS[1:2]),
        )
        own = (vllm_options if engine == "vllm" else sglang_options)(common)
        checkable = (own.x_layout, own.weight_layout) == ("channels", "columns") and own.null is not None
        if engine == "sglang":
            checkable &= own.state_layout == "channels" and own.windows is not None
        return replace(own, validate=checkable and own.dim > 1)

    def vllm_options(case):
        return replace(
            case,
            width=draw(range(2, 8)),
            indices=draw((case.indices, case.indices, "table")),
            packed=bool(case.tokens) and draw((True, False)),
            out=draw((None, None, "channels", draw(LAYOUTS))),
            pdl=draw((True, False)),
        )

    def sglang_options(case):
        tree = bool(case.tokens) and draw((True, False, False))
        windows = draw((None, *WINDOWS[:2]) if tree else (None, None, *WINDOWS))
        return replace(
            case,
            width=draw((2, 3, 4, 4)),
            indices=case.indices if windows else draw((case.indices, None)),
            state_dtype=None if tree else case.state_dtype,
            windows=windows,
            tree=tree,
        )

    return [case() for _ in range(count)]


def reference(engine, x, conv_state, weight, bias=None, activation=None, products=tuple(TOLERANCES), **options):
    """The output. Like the operator it writes to its arguments, here one token at a time."""
    option, history = options.get, weight.shape[1] - 1
    starts, indices, accepted = option("query_start_loc"), option("conv_state_indices"), option(ACCEPTED[engine])
    tokens = x.to(conv_state.dtype) if engine == "vllm" else x
    out = torch.zeros_like(x) if engine == "sglang" else tokens if option("out") is None else option("out")
    null = None if indices is None and engine == "vllm" else option(NULL[engine], DEFAULT_NULL[engine])
    # As in Triton, a product has the first of fp32, fp16 and bf16 that a factor has.
    dtypes = {tokens.dtype, weight.dtype} if tokens.dtype == conv_state.dtype else {torch.float32}
    product = next((dtype for dtype in products if dtype in dtypes), torch.float32)

    for row, index in enumerate(range(len(x)) if indices is None else indices.reshape(len(indices), -1)[:, 0].tolist()):
        source, target = (
            (t[row] if x.dim() == 3 else t[row, :, None]) if starts is None else t[starts[row] : starts[row + 1]].T
            for t in (tokens, out)
        )
        count, skipped = source.shape[1], 0 if accepted is None else int(accepted[row]) - 1
        if index == null or not count:
            continue
        signal = torch.cat([conv_state[index, :, skipped : skipped + history].double(), source.double()], 1)
        parents = {token: token - 1 for token in range(1 - history, count)}
        if option("retrieve_next_token") is not None:
            for token, child in enumerate(option("retrieve_next_token")[row, :count].tolist()):
                while child != -1:
                    parents[child], child = token, int(option("retrieve_next_sibling")[row, child])
            option("retrieve_parent_token")[row, :count] = torch.tensor([0, *map(parents.get, range(1, count))])
        for token in range(count):
            lineage = [token]
            for _ in range(history):
                lineage.insert(0, parents[lineage[0]])
            window = signal[:, [history + ancestor for ancestor in lineage]]
            total = (window.to(product) * weight.to(product)).double().sum(1) + (0 if bias is None else bias.double())
            target[:, token] = torch.nn.functional.silu(total) if activation else total
            if option("intermediate_conv_window") is not None:
                option("intermediate_conv_window")[option("intermediate_state_indices")[row], token] = window[:, 1:]

        if accepted is not None:
            new = signal[:, 1:]
        else:  # vLLM puts a packed sequence's tokens where they would be if it had all `max_query_len` of them
            kept = history - (count if starts is None else option("max_query_len"))
            new = torch.cat([signal[:, count : count + max(kept, 0)], signal[:, history + max(-kept, 0) :]], 1)
        conv_state[index, :, : new.shape[1]] = new
    return out.to(x.dtype)


def check(engine, arguments, update=None, **how):
    """Run the drop-in, and compare its output, and every byte round every argument, with the reference's."""
    expected = {name: copied(value) for name, value in arguments.items()}
    wanted = reference(engine, **expected, **how)
    out = (update or UPDATES[engine])(**arguments)
    # Both sides are rounded, so they may be a whole unit apart.
    unit = 2 * max(TOLERANCES[arguments[name].dtype] for name in ("x", "conv_state"))
    torch.testing.assert_close(out.cpu(), wanted, rtol=unit, atol=1e-5)
    for name, value in arguments.items():
        if expected[name] is wanted:
            assert out.data_ptr() == value.data_ptr(), f"the output is not in {name}"
            wanted.copy_(out)
        if isinstance(value, torch.Tensor):
            assert torch.equal(whole_storage(value).cpu(), whole_storage(expected[name])), f"{name} is wrong"


def check_traced(case, compiler, device):
    """The state is a view made inside the graph, the weight is a parameter, and the batch size changes."""

    @torch.compile(backend=compiler, fullgraph=True)
    def step(cache, arguments):
        return UPDATES[case.engine](conv_state=cache.transpose(1, 2), **arguments)

    def update(conv_state, weight, **others):
        return step(conv_state.transpose(1, 2), others | {"weight": torch.nn.Parameter(weight)})

    torch.compiler.reset()
    for batch in (3, 5):
        check(case.engine, replace(case, batch=batch).arguments(device), update)

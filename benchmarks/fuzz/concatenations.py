"""Random kernels for `fuse`. They join two loads, most of them correctly and some by a hair not."""

import random


def random_concatenations(rng: random.Random) -> list[str]:
    """The body of a kernel that reads tokens from b_ptr, and reads and writes its state in state_ptr."""
    choose = rng.choice
    channel, time = choose([("[None, :]", "[:, None]"), ("[:, None]", "[None, :]")])
    gates = [choose(["", "", " & gate"]) for _ in range(2)]
    blocks = [choose([_join, _join, _column, _column, _tile, _store])(choose, gates, slot) for slot in range(1, 4)]
    blocks.insert(choose([0, 0, 1, 3]), _join(choose, gates, 0))
    if rng.random() < 0.5:
        blocks.insert(choose([0, 2, 4]), _taps(choose, gates))
    return [
        "row = tl.program_id(1)",
        "lanes = tl.program_id(0) * 4 + tl.arange(0, 4)",
        f"c = lanes{channel}",
        f"t = tl.arange(0, BM){time}",
        "gate = tl.load(ids_ptr + row) > 2",
        "x, state, out = b_ptr + 8 + row * 256, state_ptr + 8 + row * 256, y0_ptr + row * 4096",
        "live = lanes < M",
        *(line for block in blocks for line in block),
    ]


def _output(slot, value, index="0"):
    return f"tl.store(out + {slot} * 1024 + ({index}) * 128 + t * 8 + c, {value}, mask=c < M)"


def _join(choose, gates, slot):
    loop = choose([None, None, "tl.static_range(3)", "range(3)", "range(2, -1, -1)", "range(0, 4, 2)"])
    shift = choose(["k", "k + 1", "k + T"] if loop else ["T", "T", "0", "1", "L", "T + 1", "row"])
    slip = choose([0] * 14 + [1, -1])
    ends = ["", "", "", "", " & (t < L)", " & (t < T)", " & (j >= 1)"]
    old_mask = f"(c < M) & (j < L + {slip}){gates[0]}{choose(ends)}"
    new_mask = f"(c < M) & (j >= L) & (j < L + T){gates[1]}{choose(ends)}"
    fill, cast = choose(["0.0"] * 15 + ["1.0"]), choose(["", "", "", ".to(tl.float32)", ".to(tl.float16)"])
    column = choose(["(j - L)", "(j - L)", "tl.maximum(j - L, 0)", "tl.where(j >= L, j - L, 0)"])
    join = ["old + new", "tl.where(j < L, old, new)", "tl.where(j >= L, new, old)", "tl.where(m, old, new)"]
    lines = [
        f"j = t + {shift}",
        f"m = {old_mask}",
        f"old = tl.load(state + c * step_d + j * step_t, mask=m, other={fill}){choose([cast, cast, ''])}",
        f"new = tl.load(x + c * step_d + {column} * step_t, mask={new_mask}, other=0.0){cast}",
        *choose([[]] * 5 + [_store(choose, gates, slot)]),
        _output(slot, choose([*join, f"tl.where({new_mask}, new, old)"]), "k" if loop else "0"),
    ]
    return [f"for k in {loop}:", *(f"    {line}" for line in lines)] if loop else lines


def _column(choose, gates, slot):
    pointer = choose(["state + lanes * step_d + ({}) * step_t", "x + lanes * step_d + ({}) * step_t"])
    column, mask = choose(["0", "1", "2", "L - 1", "T - 1", "L", "n"]), f"live{choose(['', *gates])}"
    mask += choose(["", " & (n < T)"]) * (column == "n")
    lines = [
        f"column{slot} = tl.load({pointer.format(column)}, mask={mask}, other=0.0)",
        f"tl.store(out + {slot} * 1024 + {'n' if column == 'n' else 0} * 8 + lanes, column{slot}, mask=live)",
    ]
    head = "for n in tl.static_range(4):" if column == "n" else choose([None, "if BM > 2:", "if gate:"])
    return [head, *(f"    {line}" for line in lines)] if head else lines


def _taps(choose, gates):
    """Columns of one operand, as weights are read. Some skip a column, or have another test or mask than the rest."""
    pointer = choose(["b_ptr + 8", "x", "state"]) + " + lanes * step_d + ({}) * step_t"

    def tap(column, place):
        load = f"tl.load({pointer.format(column)}, mask=live{choose([''] * 7 + gates[:1])}, other=0.0)"
        return [f"tap = {load}", f"tl.store(out + 3968 + ({place}) * 8 + lanes, tap, mask=live)"]

    if loop := choose([None, None, "tl.static_range(3)", "range(BM // 4)", "range(3, 0, -1)", "range(0, 4, 2)"]):
        return [f"for w in {loop}:", *(f"    {line}" for line in tap(choose(["w", "w + 1", "3 - w"]), "w"))]
    lines, size = [], choose(["BM", "L", "T"])
    for place in range(4):
        own = tap(place + choose([0] * 9 + [1]), place)
        test = choose([*[f"{size} >= {place + 1}"] * 6, f"{size} > {place + 1}", "gate", None])
        lines += [f"if {test}:", *(f"    {line}" for line in own)] if test else own
        lines += choose([[]] * 7 + [_store(choose, gates, 1)])
    return lines


def _tile(choose, gates, slot):
    pointer, end = choose([("state + c * step_d + {} * step_t", "L"), ("x + c * step_d + {} * step_t", "T")])
    index = choose(["t", "(t + 1)", "(t - 1)"])
    mask = f"(c < M) & ({index} >= 0) & ({index} < {choose([end, end, '2'])}){choose(['', *gates])}"
    return [_output(slot, f"tl.load({pointer.format(index)}, mask={mask}, other=0.0)")]


def _store(choose, _gates, slot):
    pointer = choose(["state + c * step_d + (t - {}) * step_t", "x + c * step_d + (t - {}) * step_t"])
    skip = choose(["0", "0", "1", "T"])
    mask = f"(c < M) & (t >= {skip}) & (t < 2 + {skip})"
    return [f"tl.store({pointer.format(skip)}, (t + c + {slot}).to(tl.float32), mask={mask})"]

"""Copies of the port in `norm`, each with one deliberate mistake."""
import shutil
from pathlib import Path

NORM = Path(__file__).with_name("norm")
_STORE = "    y_desc.store([row, 0], tl.where(cols < n, centred * rstd, y_desc.load([row, 0])))\n"
MISTAKES = {
    "spilled_tail": [("[rows, (n + 3) // 4 * 4]", "[rows, n]"), (_STORE, "    y_desc.store([row, 0], centred * rstd)\n")],
    "dropped_where": [("tl.where(cols < n, x - tl.sum(x) / n, 0.0)", "x - tl.sum(x) / n")],
    "shared_window": [("atomic_xor([start], tl.where(mine, old ^ new, 0))", "store([start], tl.where(mine, new, old))")],
    "missing_store": [(_STORE, "")],
    "relies_on_zeroed_output": [("old ^ new", "new")],
    "reads_zeroed_padding": [("x_ptr, [rows, n]", "x_ptr, [rows, stride]")],
    "negative_offset": [("y_desc.store([row, 0]", "y_desc.store([row - 1, 0]")],
    "no_allocator": [("triton.set_allocator(", "print(")],
    "does_not_compile": [("    cols = tl", "    rows = [rows for _ in (1, 2) if True].pop()\n    cols = tl")],
    "rejects_in_hook": [("stride % 4", "stride % 128")],
    "rejects_at_compile_time": [("== tl.float32", "== tl.float16")],
}


def write_ports(folder):
    """Fill `folder` with `norm`, and with `ports`, which holds the right port and every broken one."""
    shutil.copytree(NORM, folder / "norm", ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "ports").mkdir()
    for name, edits in {"right": [], **MISTAKES}.items():
        text = (NORM / "tensor_descriptor.py").read_text()
        for old, new in edits:
            assert text.count(old) == 1, (name, old)
            text = text.replace(old, new)
        (folder / "ports" / f"{name}.py").write_text(text)

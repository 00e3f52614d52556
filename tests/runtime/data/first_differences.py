"""`first_differences.py FOLDER` prints each port's verdict on generated launches, which end at its first difference."""
import json
import sys
from pathlib import Path

from benchmarks.mutants.judging import verdict_of
from tileport.harness.generate.styles import STYLES
from tileport.runtime.model import hardware_model

folder = Path(sys.argv[1])
with hardware_model():
    found = {port.stem: verdict_of(folder / "originals.py", port, len(STYLES)) for port in folder.glob("ports/*.py")}
print(json.dumps({name: {"verdict": k.verdict, "reason": k.reason, "rounding": bool(k.loosest)} for name, k in found.items()}))

"""Launches the kernel of each case file that is named, at each of its sizes."""

import importlib
import sys
from pathlib import Path

from launching import DEVICE

for path in map(Path, sys.argv[1:]):
    sys.path.insert(0, str(path.parent))
    case = importlib.import_module(path.stem)
    for size in case.SIZES:
        case.run(getattr(case, f"{path.stem}_kernel"), DEVICE, size)

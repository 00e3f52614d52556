"""What `check --target` can name, and the lints that each target runs."""

from collections.abc import Collection
from dataclasses import dataclass

from tileport.ascend.lint import lint_ascend
from tileport.backends.ascend import CHIPS
from tileport.backends.chips import ARCHITECTURES
from tileport.lint.contract.conversion import lint_contract
from tileport.lint.hazards import lint_hazards
from tileport.lint.removed import lint_removed_apis
from tileport.lint.subject import Lint


@dataclass(frozen=True)
class Target:
    chips: Collection[str]  # what --arch may be
    lints: tuple[Lint, ...]


TARGETS = {
    "cuda": Target(ARCHITECTURES, (lint_removed_apis, lint_contract, lint_hazards)),
    "ascend": Target(CHIPS, (lint_ascend,)),
}

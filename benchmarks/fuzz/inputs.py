"""The signature that every random kernel has, and arguments for it."""

import random
from dataclasses import dataclass
from typing import Any

OUTPUTS = ("y0_ptr", "y1_ptr", "y2_ptr")
TENSORS = ("a_ptr", "b_ptr", "ids_ptr", "slots_ptr", *OUTPUTS)
SIGNATURE = ", ".join(
    [*TENSORS, "M, N, K, shift, stride_p, stride_r, stride_c, FLAG: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr"]
)
_ROWS, _INPUT_PLANES, _OUTPUT_PLANES = 40, 8, 20


@dataclass(frozen=True)
class Inputs:
    seed: int

    def make(self, device: str) -> tuple[tuple[int, int], dict[str, Any]]:
        """The grid and the arguments. Data are small whole numbers, so sums are exact in any order."""
        import torch

        rng, generator = random.Random(self.seed), torch.Generator().manual_seed(self.seed)
        width = rng.choice([64, 80, 96] * 4 + [67, 68])
        dtypes = [torch.float32, torch.float32, torch.float16, torch.bfloat16, torch.int32, torch.int64, torch.int8]
        usable = dtypes if rng.random() < 0.3 else dtypes[:5]

        def draw(low: int, high: int, count: int, dtype: Any) -> Any:
            return torch.randint(low, high, (count,), generator=generator).to(device, dtype)

        plane, index_type = _ROWS * width, rng.choice([torch.int32, torch.int32, torch.int64])
        arguments = {name: draw(1, 60, _INPUT_PLANES * plane, rng.choice(usable)) for name in ("a_ptr", "b_ptr")}
        arguments |= {name: draw(-99, -60, _OUTPUT_PLANES * plane, rng.choice(usable)) for name in OUTPUTS}
        # Slots are distinct, so that they can be scattered to; some are -1, for no slot.
        slots = torch.randperm(32, generator=generator).where(torch.rand(32, generator=generator) > 0.25, -1)
        arguments |= {"ids_ptr": draw(0, 7, 256, index_type), "slots_ptr": slots.to(device, index_type)}
        rows, columns = rng.choice([4, 8, 8]), rng.choice([8, 16, 16])
        arguments |= {
            "M": rng.choice([0, 1, 3, 5, 7, 8, 11, 13, 16]),
            "N": rng.choice([0, 1, 3, 9, 13, 16, 19, 22, 27, 32]),
            "K": rng.choice([0, 1, 2, 2, 3, 3]),
            "shift": rng.choice([-3, -1, 0, 1, 2, 3, 5, 8]),
            "stride_p": plane,
            "stride_r": width,
            "stride_c": rng.choice([1] * 15 + [2]),
            "FLAG": rng.random() < 0.5,
            "BM": rows,
            "BN": columns,
        }
        return (rng.choice([1, 2, 2]), rng.choice([1, 2])), arguments

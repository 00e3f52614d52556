"""The memory that a port starts from and must end with. It travels between workers as a file of plain arrays."""

from dataclasses import dataclass

import numpy as np
import torch


@dataclass
class Expectation:
    """One entry for each buffer, guards included."""

    before: list[torch.Tensor]
    after: list[torch.Tensor]
    written: list[torch.Tensor]  # by byte: whether the original wrote it

    def save(self, file: str) -> None:
        arrays = {f"before{number}": image for number, image in enumerate(self.before)}
        for number, written in enumerate(self.written):
            if written.any():
                arrays |= {f"after{number}": self.after[number], f"written{number}": written}
        np.savez(file, **{name: array.cpu().numpy() for name, array in arrays.items()})  # type: ignore[arg-type]

    @staticmethod
    def load(file: str, device: str) -> "Expectation":
        with np.load(file, allow_pickle=False) as saved:
            arrays = {name: torch.from_numpy(saved[name]).to(device) for name in saved}
        before = [arrays[f"before{number}"] for number in range(sum(name.startswith("before") for name in arrays))]
        return Expectation(
            before,
            [arrays.get(f"after{number}", image) for number, image in enumerate(before)],
            [arrays.get(f"written{n}", torch.zeros_like(image, dtype=torch.bool)) for n, image in enumerate(before)],
        )


def noise(length: int, seed: int, *, with_nan: bool, device: str) -> torch.Tensor:
    """Bytes that are far from zero in every format. With NaN, which survives a multiplication by zero, in half."""
    generator = torch.Generator(device).manual_seed(seed)
    pattern = torch.randint(0x48, 0x50, (length,), dtype=torch.uint8, generator=generator, device=device)
    if with_nan:
        words = pattern.view(-1, 8)
        words[words[:, 0] % 2 == 0] = 0xFF
    return pattern

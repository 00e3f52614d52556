"""Launches the original from a backward pass, on zeroed outputs, which hide a spill of zeros."""
import torch
from original import norm_kernel

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def norm(x, stride):
    rows, n = x.shape
    padded, y = torch.zeros(2, rows, stride, dtype=x.dtype, device=x.device)
    padded[:, :n] = x
    norm_kernel[(rows,)](padded[:, :n], y[:, :n], torch.zeros(rows, device=x.device), n, stride=stride)
    return y[:, :n]


class NormOfGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return norm(gradient, 64)


if __name__ == "__main__":
    torch.manual_seed(0)
    for n in (64, 37):
        x = torch.zeros(11 if DEVICE == "cpu" else 63, n, device=DEVICE, requires_grad=True)
        NormOfGradient.apply(x).backward(torch.randn_like(x) + 1)

import originals
import torch

torch.manual_seed(0)
x, y = torch.randn(2, 64)
originals.subtract_kernel[(1,)](x, y, torch.zeros(64), 50, BLOCK=64)
originals.softmax_kernel[(1,)](x, torch.zeros(64), 50)
originals.double_kernel[(2,)](x.bfloat16(), 64)
originals.stream_kernel[(1,)](x, torch.zeros(64), 64)
originals.quantize_kernel[(64,)](torch.randn(64, 256), torch.zeros(64, 256, dtype=torch.float8_e4m3fn), 256)
originals.attention_kernel[(1,)](*torch.randn(3, 128, 16).half(), torch.zeros(16, 16).half(), 128)
rows = torch.randn(4, 1024) * torch.tensor([[100], [1e-5], [1], [1]])
rows[3, 512:] = -rows[3, :512].roll(5)  # its terms cancel
originals.total_kernel[(4,)](rows, torch.zeros(4), 1024, 64)
originals.total_kernel[(16,)](torch.randn(16, 256).half(), torch.zeros(16).half(), 256, 256)

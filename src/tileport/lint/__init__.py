"""`check`: removed APIs, the conversion contract and hardware hazards. `checking.CUDA_LINTS` lists them."""

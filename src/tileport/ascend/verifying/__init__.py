"""`verify --target ascend`: a fused kernel against its original, on a simulated NPU."""

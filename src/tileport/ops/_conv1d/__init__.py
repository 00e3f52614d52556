"""The core of the three `causal_conv1d_update`: their contracts, the kernels, and how each is launched."""

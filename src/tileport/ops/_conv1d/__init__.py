"""`causal_conv1d_update`: its contract, its kernels, and how each is launched."""

"""Port Triton kernels to tensor descriptors, and prove the port right."""

__version__ = "0.1.0"

"""Integer polynomials over symbols. It knows nothing of Triton."""

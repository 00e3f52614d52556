"""The guidelines for NVPTX intrinsics, made executable."""

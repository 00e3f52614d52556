"""Proving that two masked loads form a concatenation, and planning the buffer that replaces them."""

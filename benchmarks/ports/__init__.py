"""Ports of library kernels, on the launches that the libraries' own wrappers make."""

"""What the Python around a kernel says about its arguments. Nothing is run: expressions become polynomials."""

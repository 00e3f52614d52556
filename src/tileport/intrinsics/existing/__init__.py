"""Between specs and the families that LLVM has."""

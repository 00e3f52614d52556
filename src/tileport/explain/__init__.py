"""`explain`: what each descriptor operation of a kernel becomes on a chip, found by compiling it without a GPU."""

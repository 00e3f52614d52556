"""The Ascend rewrite: concatenations become slices of one buffer, and the grid a loop on each vector core."""

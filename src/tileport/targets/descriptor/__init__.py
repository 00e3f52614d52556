"""The rewrite to `tl.make_tensor_descriptor`."""

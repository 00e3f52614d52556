"""Rewriting block pointers as tiles of plain pointers with masks, in place."""

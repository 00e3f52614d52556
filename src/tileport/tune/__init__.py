"""Searches the forms and launch options of a kernel on the user's GPU, and writes the fastest that is right."""

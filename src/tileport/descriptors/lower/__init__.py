"""Turns a plan into the lowered form."""

"""Rewrites of an analysed kernel. Each subpackage is one target."""

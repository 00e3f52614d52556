"""`check`: removed APIs, the conversion contract and hardware hazards. `targets.TARGETS` lists the lints."""

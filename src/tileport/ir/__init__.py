"""The vocabulary of every stage: operations, types, polynomials, accesses, requirements and the lowered form."""

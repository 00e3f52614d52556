"""What a kernel owes when it claims to be a conversion. `conversion.lint_contract` is the way in."""

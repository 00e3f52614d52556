"""One check for each guideline."""

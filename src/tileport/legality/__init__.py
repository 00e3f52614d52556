"""Which descriptor form each access may take, and what that requires of a launch. `planning.plan_kernel` decides."""

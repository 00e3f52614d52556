"""Chooses the form of each access, and gathers what that requires of a launch."""

"""Checks and times forms of a kernel on the card, for `bench` and `tune`. Many workers compile, and one launches."""

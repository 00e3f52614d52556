"""Times several forms of a kernel side by side on recorded launches, and checks each against the original.

As in verify, the directing process imports neither torch nor Triton. Many workers compile, and one holds the card.
"""

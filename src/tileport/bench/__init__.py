"""`bench`: times the forms of a kernel side by side on recorded launches, and checks each against the original."""

"""Block pointers, placeholders and options on their way to helpers."""

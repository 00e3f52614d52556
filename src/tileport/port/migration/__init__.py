"""Moving a library off block pointers, in place."""

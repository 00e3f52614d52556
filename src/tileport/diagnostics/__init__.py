"""What users read: diagnostics, their catalogue, and conversion notes."""

"""What each chip and each Triton version allows."""

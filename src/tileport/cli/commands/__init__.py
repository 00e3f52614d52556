"""One module for each subcommand. It defines `command`, and imports torch or Triton only inside its function."""

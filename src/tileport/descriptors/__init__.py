"""From a kernel's accesses to tensor descriptors: `plan` chooses, `lower` makes typed code, `emit` prints."""

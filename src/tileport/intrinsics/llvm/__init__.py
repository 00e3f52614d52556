"""What a real LLVM says: its definitions, its lowerings and its documentation."""

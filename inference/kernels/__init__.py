"""What every kernel is built from: vectors, the compile cache and threads."""

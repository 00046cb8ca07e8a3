"""Problem files, tables and saved answers."""

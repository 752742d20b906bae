"""The low-rank adapter of the default reader, with its evidence and list item heads."""

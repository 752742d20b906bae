"""Comparisons between named things, and superlatives over the column of a table."""

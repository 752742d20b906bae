"""Fit the trigger, the pair scorer and the span scorer of two-hop questions."""

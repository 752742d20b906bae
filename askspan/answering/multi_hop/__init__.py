"""Questions that need two passages: decomposition into two questions, and reading pairs of passages."""

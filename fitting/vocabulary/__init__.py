"""The real words and names that spelling correction leaves unchanged."""

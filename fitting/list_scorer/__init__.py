"""The model that decides whether tagged items are a list answer."""

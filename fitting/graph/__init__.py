"""The graph attention network of `choose --graph`, and its combination with the skills model."""

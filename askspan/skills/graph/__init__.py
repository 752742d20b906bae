"""Multiple choice with a knowledge graph, after QA-GNN (Yasunaga et al. 2021). Start at `reasoner.py`."""

"""Splitters, the grid search, decision rules and the final fits."""

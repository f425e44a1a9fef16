"""Confusion counts, F1, average precision and significance tests. Scores are in percent."""

"""The paper's published tables, its figures and its claims, and the checks of a run's scores."""

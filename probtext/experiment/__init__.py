"""A config, its tasks, their execution and the run directory."""

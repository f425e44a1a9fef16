"""The CPU back end, compiled with numba."""

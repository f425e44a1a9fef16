"""The exception for invalid input."""


class ProbtextError(ValueError):
    """Invalid input. The message names the file, the location and the fix; the command line exits with 2."""

"""The back end for NVIDIA GPUs. Every module but `memory` needs the `cuda` extra."""

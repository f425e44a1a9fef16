"""Gram matrices and batched SVM solvers, for each device."""

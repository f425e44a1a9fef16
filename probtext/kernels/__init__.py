"""The kernels: parameters and formulas. The back ends hold the loops."""

from probtext.kernels.base import BaseKernel, Product, Sum, Sums
from probtext.kernels.baselines import Bm25, ChiSquared, Hellinger, NbSvm, SublinearTfidf
from probtext.kernels.pairwise import Kernel, normalised
from probtext.kernels.probabilistic import K1, K2, Intersection, PKernel
from probtext.kernels.registry import KERNELS, create_kernel, export_kernel
from probtext.kernels.terms import Terms
from probtext.kernels.vector import Gaussian, Linear, Polynomial

__all__ = [
    "K1",
    "K2",
    "KERNELS",
    "BaseKernel",
    "Bm25",
    "ChiSquared",
    "Gaussian",
    "Hellinger",
    "Intersection",
    "Kernel",
    "Linear",
    "NbSvm",
    "PKernel",
    "Polynomial",
    "Product",
    "SublinearTfidf",
    "Sum",
    "Sums",
    "Terms",
    "create_kernel",
    "export_kernel",
    "normalised",
]

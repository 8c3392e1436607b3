"""Tuning: faster equivalents of the kernels and transfers in the parent package."""

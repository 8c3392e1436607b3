"""Where each element of a tensor is stored. This package needs only NumPy."""

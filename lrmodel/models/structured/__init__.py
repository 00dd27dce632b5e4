"""Structured approximation: Hankel, Toeplitz, Sylvester and any affine structure, and their applications."""

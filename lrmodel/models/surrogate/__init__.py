"""Completion by the log-determinant, or another function of the singular values."""

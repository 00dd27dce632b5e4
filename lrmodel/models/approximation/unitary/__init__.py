"""Approximation in a unitarily invariant norm."""

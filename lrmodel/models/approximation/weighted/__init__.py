"""Weighted least squares, with gaps and fixed entries."""

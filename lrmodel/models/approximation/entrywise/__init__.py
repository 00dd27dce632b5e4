"""Approximation in an entrywise norm."""

"""Exact bounds for a completion."""

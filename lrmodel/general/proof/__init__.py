"""Exact bounds for the general form."""

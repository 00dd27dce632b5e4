"""Curves and surfaces fitted to points."""

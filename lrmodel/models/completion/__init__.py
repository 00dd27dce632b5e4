"""Convex matrix completion."""

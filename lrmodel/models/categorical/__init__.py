"""Completion of categorical and ordinal tables."""

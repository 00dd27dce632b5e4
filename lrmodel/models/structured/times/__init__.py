"""The time steps of a series, from its index."""

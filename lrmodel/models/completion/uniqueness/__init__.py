"""Whether a completion has only one solution."""

"""What the three forms of approximation share."""

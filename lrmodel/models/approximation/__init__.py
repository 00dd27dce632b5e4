"""The nearest matrix of low rank."""

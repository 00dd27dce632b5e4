"""Ready models that are only a cvxpy declaration, and are solved as hand-written ones are."""

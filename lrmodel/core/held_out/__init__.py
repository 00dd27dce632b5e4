"""Choose a parameter by the error on held-out entries: the splits, the search, and fits by a form's solvers."""

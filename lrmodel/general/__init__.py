"""Any cvxpy problem: its `Model`, its general form, and their solvers, certificate and proof."""

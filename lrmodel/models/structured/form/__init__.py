"""The structured problem as its solvers and its certificate see it."""

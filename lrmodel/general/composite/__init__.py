"""Convex problems as sums of functions of operators, solved without writing either out as cones or matrices."""

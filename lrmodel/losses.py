"""What it takes to teach the fast methods a new loss."""

from lrmodel.general.composite.functions.base import Function, SmoothFunction
from lrmodel.general.composite.functions.rules import Loss, reads

__all__ = ["Function", "Loss", "SmoothFunction", "reads"]

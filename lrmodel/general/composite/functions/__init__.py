"""Losses and sets. Importing a file adds its rules to the table of atoms, so every file here is imported."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

"""Drawn models with offsets, units and rescaled lines: how many answers are false, and how many are withheld."""

import sys
from collections import Counter

from benchmarks.common import table
from tests.language.differential import compare
from tests.language.drawn_models import SPELLINGS, draw

SEEDS = range(40_000, 41_200)
KINDS = {"convex": "Convex: `optimal`", "infeasible": "Proved `infeasible`", "rank": "Rank limit: the plain status"}


def tables():
    counts = {spelling: Counter() for spelling in SPELLINGS}
    for seed in SEEDS:
        model, runs = draw(seed), compare(seed)
        plain = runs[0].result.status
        kind = "rank" if model.limited else "convex" if model.feasible else "infeasible"
        wanted = {"convex": "optimal", "infeasible": "infeasible", "rank": plain}[kind]
        for spelling, result, faults in runs:
            counts[spelling].update(solves=1, false=bool(faults))
            if kind != "convex" or spelling == "plain" or plain == "optimal":
                counts[spelling].update({kind: 1, f"{kind} as wanted": result.status == wanted})
            if faults or result.status != wanted:
                print(f"seed {seed}, {spelling}: {result.status}", *faults, sep="; ", file=sys.stderr)
    rows = [
        [name, count["solves"], count["false"], *(f"{count[f'{kind} as wanted']} of {count[kind]}" for kind in KINDS)]
        for name, count in counts.items()
    ]
    yield table(["Spelling", "Solves", "False", *KINDS.values()], rows)

"""Compare ways of weighting a region by out-of-sample prediction, on a real panel's LD.

Usage: score_prediction.py [SEED [--tune]]. The default ridge was chosen with seed 0 and --tune.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pgenlib

from pyorch.scores import ld
from pyorch.scores.spec import SHRINKAGE

PANEL = Path(os.environ["PYORCH_REFERENCE_DATA"]) / "scores/panel/1kg_eur_diabetes"
STUDIES, EACH, TEST, PANEL_PEOPLE, TRAITS = 10, 2000, 5000, 500, 40
SCENARIOS = ["matched panel", "other people's panel", "uneven meta-analysis", "2% wrong signs"]


def loci() -> list[tuple[np.ndarray, np.ndarray]]:
    """The positions and genotypes (variants by people) of each densely typed locus."""
    bim = pd.read_csv(PANEL.with_suffix(".bim"), sep="\t", header=None)
    calls = np.empty((len(bim), 489), np.int8)
    with pgenlib.PgenReader(bytes(PANEL.with_suffix(".bed")), raw_sample_ct=489) as reader:
        reader.read_range(0, len(bim), calls)
    group = ((bim[0].diff() != 0) | (bim[3].diff() > 1e6)).cumsum()
    return [
        (own[3].to_numpy(), calls[own.index]) for _, own in bim.groupby(group) if len(own) > 150
    ]


def descendants(rng: np.random.Generator, at: np.ndarray, donors: np.ndarray, n: int) -> np.ndarray:
    """Mosaics of the donors, switching every 500 kb on average, with 0.2% of calls wrong."""
    switches = rng.random((len(at), n)) < np.diff(at, prepend=0)[:, None] / 5e5
    last = np.maximum.accumulate(switches * np.arange(len(at))[:, None])
    donor = np.take_along_axis(rng.integers(donors.shape[1], size=switches.shape), last, 0)
    calls = np.take_along_axis(donors, donor, 1).astype(np.float32)
    wrong = rng.random(calls.shape) < 0.002
    calls[wrong] = calls[wrong] != 1
    return calls


def trial(
    rng: np.random.Generator, scenario: str, gwas: np.ndarray, panel: np.ndarray, test: np.ndarray
) -> dict[str, float] | None:
    """One trait with one to three causal variants, half of which the statistics leave out."""
    sd = gwas.std(axis=1)
    causal = rng.choice(np.flatnonzero(sd > 0.3), rng.integers(1, 4), replace=False)
    z = rng.choice([-1, 1], len(causal)) * np.exp(rng.uniform(np.log(5), np.log(30), len(causal)))
    effects = z / np.sqrt(gwas.shape[1]) / sd[causal]
    y = effects @ gwas[causal] + rng.normal(size=gwas.shape[1])
    by_study = np.einsum("vsp,sp->vs", gwas.reshape(-1, STUDIES, EACH), y.reshape(STUDIES, EACH))
    typed = np.ones(by_study.shape, bool)
    if scenario == "uneven meta-analysis":
        typed[:, 3:] = rng.random((len(sd), STUDIES - 3)) < rng.uniform(0.3, 1, (len(sd), 1))
    n = EACH * typed.sum(axis=1)
    beta = (by_study * typed).sum(axis=1) / n / sd**2
    z = beta * sd * np.sqrt(n) / y.std()
    chosen = (np.abs(z) > 4.417) & (panel.std(axis=1) > 0)
    chosen[causal[rng.random(len(causal)) < 0.5]] = False
    if not (np.abs(z[chosen]) > 4.892).any():
        return None
    beta, z = beta[chosen], z[chosen]
    wrong = (rng.random(len(z)) < 0.02) & (scenario == "2% wrong signs")
    beta[wrong] *= -1

    def solved(method: str, amount: float, check: bool = True) -> ld.Solution:
        return ld.solve(panel[chosen].astype(float), beta, z if check else None, method, amount)

    default = solved("ridge", SHRINKAGE["ridge"])
    weights = {
        "lead variant": beta * (np.arange(len(z)) == np.abs(z).argmax()),
        "unadjusted sum": beta,
        **{method: solved(method, amount).weights for method, amount in SHRINKAGE.items()},
        "ridge, unchecked": solved("ridge", SHRINKAGE["ridge"], False).weights,
    }
    if "--tune" in sys.argv:
        weights |= {f"ridge {a}": solved("ridge", a).weights for a in (0.02, 0.035, 0.1, 0.2)}
    truth = effects @ test[causal]
    found = {}
    for name, w in weights.items():
        r = np.corrcoef(w @ test[chosen], truth)[0, 1] if w.any() else 0
        found[name] = r * abs(r)
    return found | {
        "causal variants": len(causal),
        "right": (~wrong).sum(),
        "right, dropped": (~wrong & ~default.kept).sum(),
        "wrong": wrong.sum(),
        "wrong, dropped": (wrong & ~default.kept).sum(),
    }


def main() -> None:
    rng, rows = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 1), []
    for at, people in loci():
        for scenario in SCENARIOS:
            donors, others = np.array_split(rng.permutation(people, axis=1), 2, axis=1)
            apart = scenario == "other people's panel"
            gwas, test, panel = (
                descendants(rng, at, donors if apart else people, n)
                for n in (STUDIES * EACH, TEST, PANEL_PEOPLE)
            )
            gwas -= gwas.mean(axis=1, keepdims=True)
            trials = [
                trial(rng, scenario, gwas, others if apart else panel, test) for _ in range(TRAITS)
            ]
            rows += [found | {"scenario": scenario} for found in trials if found]
    table = pd.DataFrame(rows).set_index("scenario")
    counts = ["right", "right, dropped", "wrong", "wrong, dropped"]
    r2 = table.drop(columns=[*counts, "causal variants"])
    print("Mean squared correlation with the true genetic value")
    print(r2.groupby(level=0, sort=False).mean().T.round(3).to_string())
    print(r2.groupby(table["causal variants"]).mean().T.round(3).to_string())
    print("Largest standard error of a difference from the default")
    print(r2.sub(r2["ridge"], axis=0).groupby(level=0).sem().max(axis=None).round(3))
    print(table[counts].assign(regions=1).groupby(level=0, sort=False).sum().to_string())


if __name__ == "__main__":
    main()

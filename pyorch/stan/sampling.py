"""HMC from a mode: the cheapest sampler that passes, then more draws, then more careful ones."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyorch.errors import ComputationError
from pyorch.options import DRAWS
from pyorch.stan.approximations import Approximation
from pyorch.stan.diagnostics import APART, LEAST_ESS, MOST_R_HAT, Diagnosis, diagnose
from pyorch.stan.draws import Draws, stack
from pyorch.stan.model import Init, Model, StanError
from pyorch.stan.splitting import step_and_gain

CHAINS = 4
MOST_DRAWS = 8000
IMPORTANCE, GLANCE = "importance sampling", "NUTS, short chains"
# For each number of steps in a fixed trajectory, the SD of log p - log q up to which it suffices.
_MOST_MISFIT = {1: 0.2, 2: 0.9, 3: 1.5}
_NUTS_ANGLE = 0.45
_QUARTER_PERIOD = math.pi / 2
_MOST_LEAPS = 1_500_000  # over all chains, which bounds the time that an extension takes
_MOST_DENSE = 200  # parameters, beyond which warm-up cannot learn a dense metric


@dataclass(frozen=True)
class Sampler:
    """One chain's settings. It adapts during warm-up only if it has a `target`."""

    label: str
    warmup: int
    metric: np.ndarray | None
    step: float = 1.0
    leaps: int | None = None  # a fixed trajectory length in place of NUTS
    target: float | None = None
    depth: int = 10
    gain: float = 1.0

    def method(self, draws: int) -> str:
        dense = self.metric is not None and self.metric.ndim == 2
        adapt = "engaged=0"
        if self.target:
            # Stan's short first windows would swap a dense metric for one of far lower rank.
            adapt = f"delta={self.target} save_metric=1 window={400 if dense else 25}"
        engine = f"nuts max_depth={self.depth}"
        if self.leaps:
            engine = f"static int_time={(self.leaps + 0.5) * self.step}"
        return (
            f"sample num_warmup={self.warmup} num_samples={draws} adapt {adapt} algorithm=hmc "
            f"engine={engine} stepsize={self.step} metric={'dense_e' if dense else 'diag_e'}"
            + ("" if self.metric is None else " metric_file=metric.json")
        )


@dataclass(frozen=True)
class Attempt:
    sampler: str
    draws: int  # a chain
    diagnosis: Diagnosis


@dataclass(frozen=True)
class Posterior:
    """The chains of the attempt that is reported, one after another, and every attempt made."""

    draws: Draws
    reported: Attempt
    attempts: list[Attempt]

    @property
    def resampled(self) -> bool:
        """Whether the draws are an importance sample, and not chains."""
        return self.reported.sampler == IMPORTANCE


def glance(
    model: Model,
    start: Approximation,
    align: Callable[[Draws], Draws] = lambda draws: draws,
    draws: int = 150,
) -> Posterior:
    """Short chains with a bounded cost, to learn whether a mode deserves long ones."""
    # With under 20 iterations, Stan adapts the step size and leaves the metric alone.
    sampler = Sampler(GLANCE, 19, start.covariance, 0.2, target=0.8, depth=5)
    if start.covariance is None:
        sampler = Sampler(GLANCE, 150, None, target=0.8, depth=6)
    chains = align(next(_lengthening(model, start, sampler, draws, [])))
    attempt = Attempt(GLANCE, draws, _diagnose(model, chains, None))
    return Posterior(chains, attempt, [attempt])


def sample(
    model: Model,
    start: Approximation,
    align: Callable[[Draws], Draws] = lambda draws: draws,
    derive: Callable[[Draws], np.ndarray] | None = None,
    draws: int = DRAWS,
) -> Posterior:
    """Sample the mode that `start` approximates, until the checks pass or nothing is left to try.

    `align` undoes label switching. `derive` gives further quantities that must converge.
    """
    attempts: list[Attempt] = []
    best: tuple[Draws, Attempt] | None = None
    failure = ""
    for sampler in _samplers(start, attempts):
        try:
            for output in _lengthening(model, start, sampler, draws, attempts):
                aligned = align(output)
                diagnosis = _diagnose(model, aligned, derive)
                attempts.append(Attempt(sampler.label, len(output) // CHAINS, diagnosis))
                if diagnosis.passed:
                    return Posterior(aligned, attempts[-1], attempts)
                model.workers.progress.say(
                    f"  Short of the checks: R-hat {diagnosis.r_hat:.3f}, effective sample size "
                    f"{int(diagnosis.least_ess):,}, divergences {diagnosis.divergences}."
                )
                if best is None or _shortfall(diagnosis) < _shortfall(best[1].diagnosis):
                    best = aligned, attempts[-1]
        except StanError as error:
            failure = str(error)
    if best is None:
        raise ComputationError(f"HMC could not run from the best mode: {failure}")
    return Posterior(*best, attempts)


def divergent(draws: Draws) -> np.ndarray:
    """Whether each transition diverged."""
    if "divergent__" in draws.variables:
        return draws["divergent__"] > 0
    # Fixed trajectories carry no flag. Their acceptance probability is exp(-energy error), so
    # this marks errors above 690, where NUTS marks those above 1,000.
    return draws["accept_stat__"] < 1e-300


def _samplers(start: Approximation, attempts: list[Attempt]) -> Iterator[Sampler]:
    """From the fastest to the most careful."""
    metric = start.covariance
    if metric is not None:
        # Under this metric the posterior is close to a standard normal, where a quarter period
        # gives an independent draw.
        if leaps := next((n for n, most in _MOST_MISFIT.items() if start.misfit < most), None):
            step, gain = step_and_gain(_QUARTER_PERIOD / leaps)
            yield Sampler("fixed-length HMC", 15, metric, step, leaps, gain=gain)
        step, gain = step_and_gain(_NUTS_ANGLE)
        yield Sampler("NUTS, metric from the mode", 50, metric, step, depth=6, gain=gain)
        if len(metric) > _MOST_DENSE:
            metric = np.diag(metric)
    depth = 7 if metric is not None and metric.ndim == 2 else 10
    yield Sampler("NUTS, adapted to 0.9", 1000, metric, target=0.9, depth=depth)
    # Smaller steps cure divergences. They cannot help chains that have gone to different modes.
    if not attempts or not _gone_apart(attempts[-1]):
        yield Sampler("NUTS, adapted to 0.99", 1000, metric, target=0.99, depth=min(depth + 2, 10))


def _gone_apart(attempt: Attempt) -> bool:
    few_divergences = attempt.diagnosis.divergences < 0.01 * CHAINS * attempt.draws
    return attempt.diagnosis.r_hat > APART and few_divergences


def _lengthening(
    model: Model, start: Approximation, sampler: Sampler, draws: int, attempts: list[Attempt]
) -> Iterator[Draws]:
    """Ever longer chains, for as long as the last of `attempts` says that length could help."""
    # Typical draws only: a poor approximation puts some where the posterior has no mass.
    typical = np.flatnonzero(start.log_ratios >= np.median(start.log_ratios))
    rows = model.workers.rng(sampler.label).choice(typical, CHAINS, replace=False)
    states = [(sampler, start.draws.point(row)) for row in rows.tolist()]
    chains: list[list[Draws]] = [[] for _ in rows]
    made = 0
    while draws:
        results = _run_chains(model, states, draws, made)
        made += draws
        for chain, (output, _) in zip(chains, results, strict=True):
            chain.append(output)
        states = [(tuned, model.parameters(output).point(-1)) for output, tuned in results]
        yield stack([part for chain in chains for part in chain])
        most = 4 * DRAWS if sampler.leaps else _affordable(results[0][0])
        draws = _more_draws(attempts[-1].diagnosis, made, most)


def _run_chains(
    model: Model, states: Sequence[tuple[Sampler, Init]], draws: int, made: int
) -> list[tuple[Draws, Sampler]]:
    """Each chain's draws, with the settings under which it can be continued."""
    first = states[0][0]
    label = f"Extending by {draws:,} draws a chain" if made else f"Sampling ({first.label})"
    with model.workers.progress.bar(label, CHAINS * (first.warmup + draws)) as advance:

        def run(chain: int) -> tuple[Draws, Sampler]:
            sampler, init = states[chain]
            done = 0

            def on_line(line: str) -> None:
                nonlocal done
                if line.startswith("Iteration:"):
                    reached = int(line.split()[1])
                    advance(reached - done)
                    done = reached

            seed = model.workers.seed(f"{sampler.label} after {made}", chain)
            output, metric = model.run(
                sampler.method(draws), seed, init, sampler.metric, on_line, sampler.gain
            )
            if metric is not None:
                step = float(output["stepsize__"][-1])
                metric = (metric + metric.T) / 2
                sampler = replace(sampler, metric=metric, step=step, target=None)
            return output, replace(sampler, warmup=0)

        return model.workers.map(run, range(CHAINS))


def _diagnose(
    model: Model, draws: Draws, derive: Callable[[Draws], np.ndarray] | None
) -> Diagnosis:
    values = draws.only([*model.program.blocks["parameters"], "lp__"]).values
    if derive:
        values = np.hstack([values, derive(draws)])
    return diagnose(values.reshape(CHAINS, -1, values.shape[1]), int(divergent(draws).sum()))


def _growth(diagnosis: Diagnosis) -> float:
    """By what factor the chains should grow to pass: both shortfalls shrink as 1 / length."""
    return max(LEAST_ESS / max(diagnosis.least_ess, 1), (diagnosis.r_hat - 1) / (MOST_R_HAT - 1))


def _affordable(chain: Draws) -> int:
    """The longest that chains like this one may grow."""
    return min(MOST_DRAWS, int(_MOST_LEAPS / CHAINS / chain["n_leapfrog__"].mean()))


def _more_draws(diagnosis: Diagnosis, made: int, most: int) -> int:
    """How many draws to add to each chain, or 0 if another sampler is the better hope."""
    growth = _growth(diagnosis)
    if diagnosis.divergences or made >= most or growth * made > 1.5 * most:
        return 0
    return min(math.ceil(made * (1.5 * growth - 1) / 50) * 50, most - made)


def _shortfall(diagnosis: Diagnosis) -> tuple[float, int]:
    return max(_growth(diagnosis), 1), diagnosis.divergences

"""What an edited model must keep, checked before it compiles and again once it runs."""

from dataclasses import replace

import numpy as np

from pyorch.endotypes.added import AddedData
from pyorch.endotypes.cohort import Cohort
from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.stan_data import LOG_LIK, MEMBERSHIP, PREDICTIONS, REPLICATES, stan_data
from pyorch.errors import InputError, listed, suggestion
from pyorch.stan.build import Blocks
from pyorch.stan.draws import Draws, stack
from pyorch.stan.model import StanError
from pyorch.stan.source import Source

# Each generated quantity's value of `per_person`, and its sizes.
_OUTPUTS = {
    "membership": (MEMBERSHIP, "NK"),
    "log_lik": (LOG_LIK, "N"),
    "drawn_class": (REPLICATES, "N"),
    "replicate": (REPLICATES, "NJ"),
    "gate_probability": (PREDICTIONS, "NK"),
    "typical": (PREDICTIONS, "KNJ"),
}
_VARIABLES = {
    "inputs": ["N", "K", "use_likelihood", "per_person"],
    "parameters": ["gate_step", "beta", "sigma"],
    "transformed parameters": ["gamma"],
    "generated quantities": list(_OUTPUTS),
}
_PEOPLE = 400
_POINTS = 3


def check_variables(source: Source, cohort: Cohort, blocks: Blocks) -> None:
    """Refuse a model that lacks an input or an output, or wants an input that it will not get."""
    faults = [
        f"the {block.replace('inputs', 'data')} block must keep {listed(absent)}."
        for block, needed in _VARIABLES.items()
        if (absent := [variable for variable in needed if variable not in blocks[block]])
    ]
    inputs, added = blocks["inputs"], cohort.added.names
    shipped = stan_data(replace(cohort, added=AddedData({}, {}, {})), slice(1))
    if unknown := [name for name in inputs if name not in shipped and name not in added]:
        faults.append(
            f"the data block asks for {listed(unknown)}, which pyorch does not supply. Give a "
            f'column or a constant under [stan_data] in the study, as in {unknown[0]} = "column".'
        )
    for name in added:
        if name in shipped:
            faults.append(f'pyorch supplies "{name}", so [stan_data] cannot. Choose another name.')
        elif name not in inputs:
            hint = suggestion(name, unknown) if unknown else "Fit your edited file with --model."
            faults.append(f'the data block does not ask for [stan_data]\'s "{name}". {hint}')
    others = [o.name for o in cohort.outcomes if o.family not in ("normal", "lognormal")]
    if others and "family" not in inputs:
        faults.append(
            f"it has no input `family`, so it would take {listed(others)} to be normal. Start "
            "from `pyorch models copy mixture_of_experts`."
        )
    if personal := [name for name in blocks["parameters"] if "N" in source.sizes.get(name, ())]:
        faults.append(
            f"{listed(personal)} has an entry for each person, so nothing could be predicted for "
            "a person who is new or left out. Sum or integrate it out, as the classes are."
        )
    if faults:
        raise InputError("\n".join(f"{source.name}: {fault}" for fault in faults))


def check_behaviour(mixture: Mixture) -> None:
    """Refuse a model whose outputs are misshapen, or disagree with its model block."""
    people = mixture.sample_of_people(_PEOPLE)
    try:
        points = stack([mixture.test_point(number) for number in range(_POINTS)])
        _check_sizes(mixture, points, people)
        _check_log_lik(mixture, points, people)
    except StanError as error:
        raise InputError(f"{mixture.program.source.name} does not run: {error}") from None


def _check_sizes(mixture: Mixture, points: Draws, people: np.ndarray) -> None:
    cohort, name = mixture.cohort, mixture.program.source.name
    sizes = {"N": len(people), "K": cohort.classes, "J": len(cohort.outcomes)}
    for variable, (switch, dimensions) in _OUTPUTS.items():
        generated = mixture.generate(points, people, switch)
        values = generated[variable] if variable in generated.variables else np.array([])
        if values.shape[1:] != tuple(sizes[d] for d in dimensions) or np.isnan(values).any():
            raise InputError(
                f"{name}: when per_person is {switch}, {variable} must be filled in, with sizes "
                f"[{', '.join(dimensions)}]."
            )
        if dimensions == "NK" and not np.allclose(values.sum(axis=2), 1, atol=1e-4):
            raise InputError(f"{name}: each row of {variable} must add up to 1.")


def _check_log_lik(mixture: Mixture, points: Draws, people: np.ndarray) -> None:
    def whole_density(use_likelihood: int) -> np.ndarray:
        model = mixture.model(
            stan_data(mixture.cohort, people) | {"use_likelihood": use_likelihood}
        )
        return model.log_density(points) + model.dropped_constant(points.take([0]))

    def log_lik(block: np.ndarray) -> np.ndarray:
        return mixture.generate(points, block, LOG_LIK, digits=12)["log_lik"].sum(axis=1)

    name, fitted, together = (
        mixture.program.source.name,
        whole_density(1) - whole_density(0),
        log_lik(people),
    )
    if not np.allclose(fitted, together, rtol=1e-7, atol=1e-5):
        worst = np.abs(fitted - together).argmax()
        raise InputError(
            f"{name}: the model block's likelihood does not agree with log_lik. For {len(people)} "
            f"people at a test point, it adds {fitted[worst]:.3f} to the target, and log_lik sums "
            f"to {together[worst]:.3f}. Make the same edit in both places, with every constant, "
            "and keep the likelihood inside `if (use_likelihood)`."
        )
    apart = sum(log_lik(half) for half in np.array_split(people, 2))
    if not np.allclose(apart, together, rtol=1e-7, atol=1e-5):
        raise InputError(
            f"{name}: a person's log_lik depends on who else is in the data, and Stan sees people "
            "in blocks. Pass a mean or an SD of a column as a constant under [stan_data]."
        )

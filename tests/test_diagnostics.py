"""The diagnostics, the smoothed weights and the posterior file, against ArviZ's."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from arviz_base import from_dict
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from pyorch.stan import importance, summary
from pyorch.stan.diagnostics import Diagnosis, convergence
from pyorch.stan.draws import from_arrays
from pyorch.stan.sampling import Attempt, Posterior

SEEDS = st.integers(0, 2**32)


@given(
    SEEDS,
    st.integers(20, 400),
    st.floats(-0.9, 0.999),
    st.sampled_from([0, 0.3, 5]),
    st.sampled_from([0, 1, 12]),
)
def test_r_hat_and_effective_sizes_are_arvizs(seed, length, memory, apart, decimals):
    rng = np.random.default_rng(seed)
    noise = lfilter([1], [1, -memory], rng.standard_t(3, (4, length, 3)), axis=1)
    draws = (noise + apart * rng.normal(size=(4, 1, 3))).round(decimals)
    axes, found = {"chain_axis": 0, "draw_axis": 1}, convergence(draws)
    assert found["r_hat"] == pytest.approx(array_stats.rhat(draws, **axes), rel=1e-9)
    for method, options in (("bulk", {}), ("tail", {"prob": (0.05, 0.95)})):
        expected = array_stats.ess(draws, method=method, **options, **axes)
        assert found[f"ess_{method}"] == pytest.approx(expected, rel=1e-9)


def test_many_quantities_get_what_each_gets_alone():
    draws = np.random.default_rng(0).normal(size=(4, 1000, 120))
    draws[2, 5, 7] = np.nan
    together = convergence(draws)
    assert together["r_hat"][7] == np.inf and together["ess_bulk"][7] == 0
    for column in (0, 60, 119):
        for name, (alone,) in convergence(draws[:, :, [column]]).items():
            assert together[name][column] == pytest.approx(alone)


# Under 30 draws, ArviZ's own releases disagree.
@given(SEEDS, st.integers(30, 3000), st.floats(0.01, 10), st.sampled_from([2, 5, 100]))
def test_smoothed_weights_and_their_shape_are_arvizs(seed, count, spread, df):
    log_ratios = spread * np.arcsinh(np.random.default_rng(seed).standard_t(df, count)) - 1e4
    expected, expected_k = array_stats.psislw(-log_ratios)
    log_weights, k = importance.smoothed(log_ratios)
    assert k == pytest.approx(float(expected_k), abs=1e-7)
    assert log_weights == pytest.approx(expected, abs=1e-7)


def test_the_posterior_file_reads_as_arviz_would_have_made_it():
    rng = np.random.default_rng(0)
    lp, diverged = rng.normal(size=20), rng.random(20) < 0.3
    variables = {"b": rng.normal(size=(20, 2, 3)), "c": rng.normal(size=(20, 2)), "s": lp + 1}
    dims, coords = {"b": ["term", "class"]}, {"term": ["âge", "a | b"], "class": [1, 2, 3]}
    attempt = Attempt("NUTS", 5, Diagnosis(1, 1, 1, 0))
    posterior = Posterior(from_arrays({"lp__": lp, "divergent__": 1.0 * diverged}), attempt, [])
    summary.write_posterior(Path("draws.nc"), posterior, variables, dims, coords)

    groups = {"posterior": variables, "sample_stats": {"lp": lp, "diverging": diverged}}
    by_chain = {
        group: {name: v.reshape(4, 5, *v.shape[1:]) for name, v in arrays.items()}
        for group, arrays in groups.items()
    }
    found = xr.load_datatree("draws.nc", engine="h5netcdf")
    assert found.equals(from_dict(by_chain, dims=dims, coords=coords))
    assert found["sample_stats"]["diverging"].dtype == bool


def test_a_fit_loads_no_library_that_it_does_not_use():
    code = "import sys, pyorch.endotypes.pipeline, pyorch.endotypes.report; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "pandas" in loaded and not {"xarray", "jax", "dask", "scipy.stats", "numba"} & set(
        loaded
    )

"""The gradient's gain: what it does to a step, and where it goes in a program."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyorch.parallel import Workers
from pyorch.stan.build import declared
from pyorch.stan.source import Source, read_source, shipped_models
from pyorch.stan.splitting import GAIN, step_and_gain, with_gain

AWKWARD = [
    "parameters { real x; } model { x ~ std_normal(); }",
    "functions { real f(real x) { return x; } }\ntransformed data { real m = 1; }\n"
    "parameters { real x; }\nmodel { if (m > 0) x ~ normal(f(m), 1); }",
    "// model { data {\ndata { int n; /* } */ }\nparameters { real x; }\n"
    'model{ print("} model {"); x ~ normal(0, {1, 2}[1]); // }\n}\n'
    "generated quantities { real y = x; }",
]


@given(st.floats(0.01, np.pi / 2), st.floats(-5, 5), st.floats(-5, 5))
def test_a_leapfrog_step_on_a_standard_normal_is_a_rotation(angle, position, momentum):
    step, gain = step_and_gain(angle)
    half = momentum - step / 2 * gain * position
    moved = position + step * half
    turned = complex(position, momentum) * np.exp(-1j * angle)
    assert complex(moved, half - step / 2 * gain * moved) == pytest.approx(turned, abs=1e-12)


@pytest.mark.parametrize(
    "source",
    [Source("a.stan", {"a.stan": text}) for text in AWKWARD]
    + [read_source(path) for path in shipped_models().values()],
    ids=lambda source: source.name,
)
def test_a_program_gains_one_input_and_keeps_its_lines(source):
    changed = with_gain(source)
    before, after = (declared(own, Workers()) for own in (source, changed))
    assert after == before | {"inputs": [*before["inputs"], GAIN]}
    assert changed.files[source.name].count("\n") == source.files[source.name].count("\n")


def test_a_model_block_in_an_included_file_is_left_alone():
    files = {"a.stan": "parameters { real x; }\n#include b.stan\n", "b.stan": "model { }"}
    assert with_gain(Source("a.stan", files)).files == files

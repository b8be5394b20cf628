"""A fitted model with no person in it: what prediction needs, from a run or an exported file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pyorch.endotypes.estimates import SHIPPED
from pyorch.endotypes.membership import DRAWS
from pyorch.endotypes.outcome import Scaling, load_scaling
from pyorch.endotypes.study import Study, read_study
from pyorch.errors import InputError, listed
from pyorch.reporting.privacy import SMALLEST_COUNT
from pyorch.runs.output import replacing
from pyorch.runs.run import FORMAT, Run, load_run
from pyorch.stan.draws import Draws, from_arrays
from pyorch.stan.source import Source, checked_source, read_source
from pyorch.tables.design import Design, load_design

_KIND = "pyorch model"
_STUDY_KEYS = (
    "id",
    "gate",
    "covariates",
    "missing_codes",
    "decimal",
    "outcomes",
    "priors",
    "stan_data",
)


@dataclass(frozen=True)
class Fitted:
    study: Study
    gate: Design
    experts: Design
    outcomes: list[Scaling]
    added_levels: dict[str, list[str]]
    source: Source
    draws: Draws
    passed: bool


def load_fitted(model: str | Path | Run) -> Fitted:
    """From a run, or from a file that `export` wrote."""
    if isinstance(model, Run) or not Path(model).is_file():
        return _from_content(_content(load_run(model, "endotypes")))
    try:
        content = json.loads(Path(model).read_text(encoding="utf-8"))
        if content["kind"] != _KIND:
            raise KeyError
        if content["format"] > FORMAT:
            raise InputError(f"{model} was exported by a later pyorch. Upgrade pyorch.")
        return _from_content(content)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise InputError(
            f"{model} is not a run, nor a whole file from `pyorch export`. The model comes first "
            "and the table second."
        ) from None


def export_model(run: Run, out: Path, overwrite: bool) -> Path:
    """Write the fitted model to one JSON file with no person in it, for `predict` elsewhere."""
    run = load_run(run, "endotypes")
    content = _content(run)
    _refuse_disclosure(run)
    for outcome in content["design"]["outcomes"]:
        # These may come from a single person's cell, and prediction uses the study's own.
        del outcome["lower_limit"], outcome["upper_limit"]
    with replacing(out, overwrite) as temporary:
        temporary.write_text(json.dumps(content, ensure_ascii=False) + "\n", encoding="utf-8")
    return out


def _content(run: Run) -> dict[str, Any]:
    spec = run.manifest["spec"]
    source = read_source(run.path / "model" / run.manifest["model"]["file"])
    # Parameters alone, since an edited model's transformed ones may describe each person.
    added = run.table("estimates").query("part == 'added'")["term"]
    posterior, names = (
        run.posterior()["posterior"],
        [*SHIPPED, *(t.partition("[")[0] for t in added)],
    )
    arrays = {
        name: np.concatenate(posterior[name].to_numpy())
        for name in dict.fromkeys(names)
        if name in posterior
    }
    draws = from_arrays(arrays).thin(DRAWS)
    study = {key: spec[key] for key in _STUDY_KEYS if key in spec}
    if len(spec["data"]) > 1:  # only how to join them: a path may say too much
        study["data"] = [{"path": "", "prefix": file["prefix"]} for file in spec["data"]]
    return {
        "kind": _KIND,
        "format": FORMAT,
        "versions": run.manifest["versions"],
        "passed": run.passed,
        "study": study | {"classes": run.results["classes"]},
        "design": json.loads((run.path / "design.json").read_text(encoding="utf-8")),
        "model": {"name": source.name, "files": source.files},
        "draws": {"columns": draws.columns, "values": draws.values.tolist()},
    }


def _from_content(content: dict[str, Any]) -> Fitted:
    design, draws = content["design"], content["draws"]
    return Fitted(
        study=read_study(content["study"])[0],
        gate=load_design(design["gate"]),
        experts=load_design(design["covariates"]),
        outcomes=[load_scaling(outcome) for outcome in design["outcomes"]],
        added_levels=design.get("added_levels", {}),
        source=checked_source(content["model"]["name"], content["model"]["files"]),
        draws=Draws(tuple(draws["columns"]), np.array(draws["values"], dtype=float)),
        passed=bool(content["passed"]),
    )


def _refuse_disclosure(run: Run) -> None:
    """An effect or a class that rests on a few people would give their outcomes away."""
    results = run.results
    rare = list(dict.fromkeys(term for _, term in results["rare_terms"] if term != "Intercept"))
    few = f"fewer than {SMALLEST_COUNT} people"
    if rare or results.get("rare_added"):
        terms = listed([*rare, *results.get("rare_added", ())])
        reason = f"{terms} rests on {few}. Merge the rare categories, and fit again"
    elif min(results["shares"]) * results["people"] < SMALLEST_COUNT:
        reason = f"a class holds {few}. Fit fewer classes"
    elif "rare_in_class" not in results:
        reason = "pyorch 0.1.0 did not record what rests on a few people. Fit it again"
    elif results["rare_in_class"]:
        effects = [
            f"{term and f'the effect of {term} on '}{outcome} in class {k}"
            for k, outcome, term in results["rare_in_class"]
            if term != "Intercept"
        ]
        reason = f"{listed(effects, 3)} rests on {few}. Merge categories or drop terms, and refit"
    else:
        return
    raise InputError(f"Run {run.name} cannot be exported without giving someone away: {reason}.")

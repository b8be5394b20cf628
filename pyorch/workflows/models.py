"""List, copy, compare and check Stan models."""

import difflib
import re
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyorch.errors import InputError
from pyorch.options import check_options
from pyorch.runs.output import replacing
from pyorch.runs.run import RUNS, Run, load_run
from pyorch.stan.source import MIXTURE, SHIPPED, Source, find_model, read_source, shipped_models

if TYPE_CHECKING:
    import pandas as pd

_ORIGIN = re.compile(r"^// Copied from (\S+)$", re.MULTILINE)


def list_models() -> list[dict[str, Any]]:
    """Each shipped model's `name`, `description` and `fingerprint`, and if it is the `default`."""
    sources = {name: read_source(path) for name, path in shipped_models().items()}
    return [
        {
            "name": name,
            "description": source.files[source.name].partition("\n")[0].removeprefix("// "),
            "fingerprint": source.fingerprint,
            "default": name == MIXTURE.stem,
        }
        for name, source in sources.items()
    ]


def copy_model(model: str | Path | Run, out: str | Path, *, overwrite: bool = False) -> Path:
    """Copy a model to edit. Functions that it includes from the shipped ones stay where they are.

    Args:
        model: A shipped model's name, a Stan file, or a run whose model to copy.
        out: The new Stan file.
        overwrite: Replace `out` if it exists.
    """
    source, out = _read(model), Path(out)
    if out.suffix != ".stan":
        raise InputError(f"{out}: name the copy so that it ends in .stan.")
    text = source.files[source.name]
    if not _ORIGIN.search(text) and Path(source.name).stem in shipped_models():
        text = f"// Copied from {source.name}\n{text}"
    beside = {}
    for name, own in source.files.items():
        found = next((p for p in (out.parent / name, SHIPPED / name) if p.is_file()), None)
        if name != source.name and (found is None or found.read_text(encoding="utf-8") != own):
            if found == out.parent / name:
                raise InputError(
                    f"{found} differs from the {name} that this model includes. Copy it to "
                    "another folder."
                )
            beside[name] = own
    with replacing(out, overwrite) as temporary:
        temporary.write_text(text, encoding="utf-8")
        Source(source.name, beside).write(out.parent)
    return out


def diff_models(first: str | Path | Run, second: str | Path | Run | None = None) -> str:
    """A unified diff from `first` to `second`, included files too. It is empty if they are alike.

    Each is a Stan file, a shipped model's name or a run. With one, the diff is from the shipped
    model that it was copied from.
    """
    old = _read(first)
    new = old if second is None else _read(second)
    if second is None:
        origin = _ORIGIN.search(new.files[new.name])
        stem = Path(origin[1] if origin else new.name).stem
        old = read_source(shipped_models().get(stem, MIXTURE))
    included = sorted((old.files.keys() | new.files.keys()) - {old.name, new.name})
    lines: list[str] = []
    for before, after in [(old.name, new.name), *((name, name) for name in included)]:
        texts = (old.files.get(before, ""), new.files.get(after, ""))
        ours, theirs = ([x for x in text.splitlines() if not _ORIGIN.match(x)] for text in texts)
        lines += difflib.unified_diff(ours, theirs, before, after, lineterm="")
    return "\n".join(lines)


def check_model(
    model: str | Path | Run,
    study: str | Path | Mapping[str, Any] | None = None,
    data: "pd.DataFrame | None" = None,
    *,
    jobs: int | None = None,
    quiet: bool = False,
) -> None:
    """Check that `fit` or `deconfound` can use a model, and raise InputError if it cannot.

    Args:
        model: A Stan file, a shipped model's name or a run.
        study: The study to try it on, which is needed if the model takes [stan_data]. By default,
            a simulated cohort with every kind of cell.
        data: A table to use in place of the study's first.
        jobs: Cores to use. By default, all that this process may use.
        quiet: Show no progress.
    """
    check_options(jobs=jobs)
    source = _read(model)
    from pyorch.deconfounder.trial import role_of, try_model

    if role := role_of(source):
        try_model(role, source, jobs, quiet)
        return
    from pyorch.endotypes.cohort import prepare
    from pyorch.endotypes.contract import check_behaviour, check_variables
    from pyorch.endotypes.mixture import Mixture
    from pyorch.endotypes.simulate import awkward_study
    from pyorch.endotypes.study import read_study
    from pyorch.parallel import Workers
    from pyorch.stan.build import build

    if study is None:
        study, data = awkward_study(every_family=bool(re.search(r"\bfamily\s*;", source.code)))
    cohort, workers = prepare(*read_study(study), data), Workers(jobs, quiet=quiet)
    program = build(source, workers, check=partial(check_variables, source, cohort))
    with tempfile.TemporaryDirectory() as scratch, workers.progress.bar("Trying the model"):
        for classes in cohort.study.counts:
            check_behaviour(
                Mixture(program, replace(cohort, classes=classes), Path(scratch), workers)
            )


def _read(model: str | Path | Run) -> Source:
    is_run = isinstance(model, Run) or (
        not Path(model).is_file()
        and any((folder / model / "run.json").is_file() for folder in (RUNS, Path()))
    )
    if not is_run:
        assert not isinstance(model, Run)
        return read_source(find_model(model))
    run = load_run(model)
    if "models" in run.manifest:
        raise InputError(f"Run {run.name} has two models. Name a file under {run.path / 'model'}.")
    if "model" not in run.manifest:
        raise InputError(f"Run {run.name} has no model of its own.")
    return read_source(run.path / "model" / run.manifest["model"]["file"])

"""Write what a run has learned, with no person in it."""

from pathlib import Path

from pyorch.runs.run import Run, load_run


def export(
    run: str | Path | Run, out: str | Path, *, by_position: bool = False, overwrite: bool = False
) -> Path:
    """Write a fit's model for `predict` elsewhere, or a score's weights for `plink2 --score`.

    Args:
        run: A name under runs/, a path, or what `fit` or `score` returned.
        out: The file to write.
        by_position: For a score, name variants by their place and alleles, and not by id.
        overwrite: Replace `out` if it exists.
    """
    run = load_run(run)
    if run.analysis == "score":
        from pyorch.scores.export import export_weights

        return export_weights(run, Path(out), overwrite, by_position)
    from pyorch.endotypes.fitted import export_model

    return export_model(run, Path(out), overwrite)

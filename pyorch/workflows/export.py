"""Write what a run has learned, with no person in it."""

from pathlib import Path

from pyorch.runs.run import Run, load_run


def export(
    run: str | Path | Run, out: str | Path, *, by_position: bool = False, overwrite: bool = False
) -> Path:
    """Write a fit's model for `predict`, a score's weights for `plink2 --score`, or a network.

    Args:
        run: A name under runs/, a path, or what an analysis returned.
        out: The file to write. For a network: .graphml, .dot, or .txt for a model string.
        by_position: For a score, name variants by their place and alleles, and not by id.
        overwrite: Replace `out` if it exists.
    """
    run = load_run(run)
    if run.analysis == "score":
        from pyorch.scores.export import export_weights

        return export_weights(run, Path(out), overwrite, by_position)
    if run.analysis == "network":
        from pyorch.networks.export import export_network

        return export_network(run, Path(out), overwrite)
    from pyorch.endotypes.fitted import export_model

    return export_model(run, Path(out), overwrite)

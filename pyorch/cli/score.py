"""`pyorch score`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import pyorch
from pyorch.cli.common import Common
from pyorch.cli.printing import summarise
from pyorch.scores.spec import Spec

Files = Annotated[list[str] | None, Parameter(consume_multiple=True)]


def score(
    *,
    sumstats: Path | None = None,
    panel: Files = None,
    genotypes: Files = None,
    weights: str | None = None,
    columns: str | None = None,
    spec: Annotated[Spec | None, Parameter(name="*")] = None,
    common: Common | None = None,
) -> int:
    """Compute a genotypic risk score for each associated region, and their total.

    Args:
        sumstats: GWAS summary statistics, plain or compressed.
        panel: Genotypes from which to estimate LD.
        genotypes: The cohort's. Each is bed, pgen, VCF, BCF or BGEN: a file, or 'chr*.pgen'.
        weights: In place of --sumstats and --panel: an earlier run, its weights.csv, or a PGS
            Catalog file.
        columns: For an unknown format, such as variant=SNP,effect_allele=A2,beta=B,p=P.
    """
    common = common or Common()
    options = vars(spec or Spec()) | vars(common)
    run = pyorch.score(
        sumstats,
        panel,
        genotypes,
        weights=weights,
        columns=columns,
        **options,
    )
    return summarise(run, common.quiet)

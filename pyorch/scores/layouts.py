"""Which column of a statistics file holds what.

The same heading means the effect allele in one program and the other allele in the next, so only a
whole format is recognised. Any other header must be mapped by the user.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from pyorch.errors import InputError, listed, suggestion
from pyorch.tables.stream import SEPARATORS, split

EFFECTS = ("beta", "odds_ratio", "z", "weight")
ROLES = (
    *("variant", "chromosome", "position", "effect_allele", "other_allele", "frequency"),
    *(*EFFECTS, "se", "n", "p", "neg_log10_p"),
)
SAVED, PGS = "pyorch weights", "PGS Catalog"

# For each role, the headings that can hold it. A format is recognised when it has every role that
# lacks a ?, and an effect. The first that fits is taken.
_FORMATS = {
    SAVED: """region=region variant=name chromosome=chromosome position=position
        effect_allele=effect_allele other_allele=other_allele weight=weight frequency=frequency
        share=share out_of=out_of offset?=offset""",
    PGS: """effect_allele=effect_allele weight=effect_weight variant?=hm_rsID|rsID
        chromosome?=hm_chr|chr_name position?=hm_pos|chr_position
        other_allele?=other_allele|reference_allele|hm_inferOtherAllele
        frequency?=allelefrequency_effect haplotype?=is_haplotype diplotype?=is_diplotype
        interaction?=is_interaction dominant?=is_dominant recessive?=is_recessive
        by_genotype?=dosage_1_weight""",
    "GWAS Catalog harmonised": """chromosome=hm_chrom position=hm_pos variant?=hm_rsid
        effect_allele=hm_effect_allele other_allele=hm_other_allele beta?=hm_beta
        odds_ratio?=hm_odds_ratio frequency?=hm_effect_allele_frequency se?=standard_error
        p=p_value""",
    "GWAS-SSF": """chromosome=chromosome position=base_pair_location variant?=rsid|rs_id|variant_id
        effect_allele=effect_allele other_allele=other_allele beta?=beta
        odds_ratio?=odds_ratio|hazard_ratio se?=standard_error frequency?=effect_allele_frequency
        p?=p_value neg_log10_p?=neg_log_10_p_value""",
    "DIAMANTE 2022": """chromosome=chromosome(b37) position=position(b37) variant?=rsID|chrposID
        effect_allele=effect_allele other_allele=other_allele frequency?=effect_allele_frequency
        beta=Fixed-effects_beta se?=Fixed-effects_SE p=Fixed-effects_p-value""",
    "DIAMANTE 2018": """variant=SNP chromosome=Chr position=Pos effect_allele=EA other_allele=NEA
        frequency=EAF beta=Beta se=SE p=Pvalue""",
    "FinnGen": """chromosome=chrom position=pos variant?=rsids effect_allele=alt other_allele=ref
        beta=beta se=sebeta p=pval neg_log10_p?=mlogp frequency?=af_alt""",
    "PLINK 2": """chromosome=CHROM position=POS variant=ID effect_allele=A1 ref=REF alt=ALT|ALT1
        test=TEST beta?=BETA odds_ratio?=OR se?=SE|LOG(OR)_SE frequency?=A1_FREQ p?=P
        neg_log10_p?=NEG_LOG10_P|LOG10_P""",
    "fastGWA": """chromosome=CHR variant=SNP position=POS effect_allele=A1 other_allele=A2 n=N
        frequency=AF1 beta=BETA se=SE p=P""",
    "COJO": "variant=SNP effect_allele=A1 other_allele=A2 frequency=freq beta=b se=se p=p n=N",
    "REGENIE": """chromosome=CHROM position=GENPOS variant=ID effect_allele=ALLELE1
        other_allele=ALLELE0 frequency?=A1FREQ test?=TEST beta=BETA se=SE neg_log10_p=LOG10P""",
    "BOLT-LMM": """variant=SNP chromosome=CHR position=BP effect_allele=ALLELE1
        other_allele=ALLELE0 frequency?=A1FREQ beta=BETA se=SE
        p=P_BOLT_LMM|P_BOLT_LMM_INF|P_LINREG""",
    "SAIGE": """chromosome=CHR position=POS variant?=MarkerID|rsid|SNPID effect_allele=Allele2
        other_allele=Allele1 frequency=AF_Allele2 beta=BETA se=SE p=p.value""",
    "METAL": """variant=MarkerName chromosome?=Chromosome position?=Position effect_allele=Allele1
        other_allele=Allele2 frequency?=Freq1 beta?=Effect se?=StdErr z?=Zscore n?=Weight|N
        p?=P-value log10_p?=log(P)""",
}
# Only ever offered in a message, for the user to confirm.
_LIKELY = {
    "variant": "snp rsid id markername variant_id var_id pid",
    "chromosome": "chr chrom chromosome",
    "position": "pos bp position",
    "beta": "beta b effect",
    "odds_ratio": "or odds_ratio",
    "se": "se stderr standard_error",
    "p": "p pval pvalue p_value p-value p.value",
}


@dataclass(frozen=True)
class Layout:
    name: str
    line: int  # the header's
    separator: str | None
    header: list[str]
    columns: dict[str, int]  # by role

    @property
    def final(self) -> bool:
        """Whether it holds weights, which are applied as they are."""
        return "weight" in self.columns

    def heading(self, role: str) -> str:
        return self.header[self.columns[role]]


def parse_mapping(columns: str | Mapping[str, str] | None) -> dict[str, str]:
    """Headings by role, from a mapping or from text like "effect_allele=a2,p=pval"."""
    if isinstance(columns, str):
        pairs = [item.split("=", 1) for item in columns.split(",") if item.strip()]
        if any(len(pair) < 2 for pair in pairs) or len(dict(pairs)) < len(pairs):
            raise InputError(
                f'--columns cannot be "{columns}". Give each role once, as in '
                "effect_allele=a2,other_allele=a1."
            )
        columns = dict(pairs)
    mapping = {_fold(role): str(name or "").strip() for role, name in (columns or {}).items()}
    for role in mapping:
        if role not in ROLES:
            raise InputError(f'--columns has no role "{role}". {suggestion(role, ROLES)}')
    return mapping


def recognise(source: str, lines: list[str], mapping: dict[str, str]) -> Layout:
    """The layout of the file that opens with `lines`. `mapping` overrides a known format."""
    headers = [
        (number, separator, cells)
        for number, line in enumerate(lines, 1)
        for separator in SEPARATORS
        if not line.startswith("##") and len(cells := split(line, separator)) > 1
    ]
    if not headers:
        raise InputError(f"{source} has no header row, or no separator between its columns.")
    for number, separator, header in headers:
        for name, roles in _FORMATS.items():
            if columns := _fit(roles, header):
                return _mapped(source, Layout(name, number, separator, header, columns), mapping)

    familiar = {*map(_fold, mapping.values()), *" ".join(_LIKELY.values()).split()}
    number, separator, header = max(
        headers, key=lambda found: len(familiar & set(map(_fold, found[2])))
    )
    return _mapped(source, Layout("mapped", number, separator, header, {}), mapping)


def _fold(name: str) -> str:
    return name.strip().lstrip("#").casefold().replace(" ", "_")


def _fit(roles: str, header: list[str]) -> dict[str, int] | None:
    folded, columns = [_fold(name) for name in header], {}
    for item in roles.split():
        role, names = item.split("=")
        if found := [folded.index(name) for name in names.casefold().split("|") if name in folded]:
            columns[role.rstrip("?")] = found[0]
        elif not role.endswith("?"):
            return None
    return columns if columns.keys() & EFFECTS else None


def _mapped(source: str, layout: Layout, mapping: dict[str, str]) -> Layout:
    columns, folded = dict(layout.columns), [_fold(name) for name in layout.header]
    for alternatives in (EFFECTS, ("p", "neg_log10_p", "log10_p")):
        if any(mapping.get(role) for role in alternatives):
            columns = {role: at for role, at in columns.items() if role not in alternatives}
    for role, name in mapping.items():
        if not name:
            columns.pop(role, None)
        elif _fold(name) not in folded:
            raise InputError(f'{source} has no column "{name}". {suggestion(name, layout.header)}')
        else:
            columns[role] = folded.index(_fold(name))
    for role, at in columns.items():
        if folded.count(folded[at]) > 1:
            raise InputError(f'{source}: two columns are named "{layout.header[at]}". Rename one.')
        if role == "other_allele" and at == columns.get("effect_allele"):
            raise InputError(f"{source}: give --columns both effect_allele and other_allele.")

    has = columns.keys()
    needs = {
        "effect_allele": "effect_allele" in has,
        "an effect (beta, odds_ratio, weight, or z with n)": has & {"beta", "odds_ratio", "weight"}
        or has >= {"z", "n"},
        "variant, or chromosome and position": "variant" in has
        or has >= {"chromosome", "position"},
        "p, neg_log10_p or se": has & {"p", "neg_log10_p", "log10_p", "se", "z", "weight"},
    }
    if not has and not mapping:
        raise InputError(
            f"{source}: its columns ({listed(layout.header, 12)}) fit no known format, so the "
            "effect allele is unknown. Find out from the file's authors which allele the effect is "
            f"for, and name the columns:\n  --columns {_proposal(layout.header)}"
        )
    if lacking := [need for need, met in needs.items() if not met]:
        raise InputError(
            f"{source}: --columns must also name {'; '.join(lacking)}. The file has "
            f"{listed(layout.header, 20)}."
        )
    name = layout.name if not mapping or not layout.columns else f"{layout.name}, remapped"
    return Layout(name, layout.line, layout.separator, layout.header, columns)


def _proposal(header: list[str]) -> str:
    by_folded = {_fold(name): name for name in header}
    pairs = ["effect_allele=COLUMN", "other_allele=COLUMN"]
    for role, names in _LIKELY.items():
        pairs += [f"{role}={by_folded[name]}" for name in names.split() if name in by_folded][:1]
    return ",".join(pairs)

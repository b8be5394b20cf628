"""Each published format gives the effect of the right allele, however the file was saved."""

import bz2
import gzip
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pytest
from genetics import gwas, sample, score
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pyorch import InputError
from pyorch.scores import statistics
from pyorch.scores.layouts import parse_mapping, recognise
from pyorch.tables import stream

# One variant in every format: each copy of T, whose frequency is 0.3, adds 0.25.
FORMATS = {
    "GWAS-SSF": "chromosome base_pair_location effect_allele other_allele odds_ratio standard_error"
    " effect_allele_frequency neg_log_10_p_value\n10 114 T C 1.2840254 #NA 0.3 9",
    "GWAS Catalog harmonised": "hm_rsid hm_chrom hm_pos hm_other_allele hm_effect_allele hm_beta "
    "hm_effect_allele_frequency chromosome base_pair_location effect_allele other_allele beta "
    "p_value\nrs1 10 114 C T 0.25 0.3 9 5 G A -0.25 1e-9",
    "DIAMANTE 2022": "chromosome(b37) position(b37) chrposID rsID effect_allele other_allele "
    "effect_allele_frequency Fixed-effects_beta Fixed-effects_SE Fixed-effects_p-value\n"
    "10 114 chr10:114 rs1 t c 0.3 0.25 0.04 1e-9",
    "DIAMANTE 2018": "SNP Chr Pos EA NEA EAF Beta SE Pvalue\n10:114 10 114 T C 0.3 0.25 0.04 1e-9",
    "FinnGen": "#chrom pos ref alt pval beta sebeta af_alt\n10 114 C T 1e-9 0.25 0.04 0.3",
    "PLINK 2": "#CHROM POS ID REF ALT A1 A1_FREQ TEST BETA SE P\n"
    "10 114 rs1 T C T 0.3 ADD 0.25 0.04 1e-9\n10 114 rs1 T C T 0.3 AGE 7 0.04 1e-99",
    "COJO": "SNP A1 A2 freq b se p N\n10:114:C:T T C 0.3 0.25 0.04 1e-9 1000",
    "fastGWA": "CHR SNP POS A1 A2 N AF1 BETA SE P\n10 rs1 114 T C 1000 0.3 0.25 0.04 1e-9",
    "REGENIE": "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ TEST BETA SE LOG10P\n"
    "10 114 rs1 C T 0.3 ADD 0.25 0.04 9",
    "BOLT-LMM": "SNP CHR BP GENPOS ALLELE1 ALLELE0 A1FREQ BETA SE P_BOLT_LMM_INF P_BOLT_LMM\n"
    "rs1 10 114 1.5 T C 0.3 0.25 0.04 1e-8 1e-9",
    "METAL": "MarkerName Allele1 Allele2 Freq1 Effect StdErr log(P)\n"
    "chr10:114 t c 0.3 0.25 0.04 -9",
    "SAIGE": "CHR POS MarkerID Allele1 Allele2 AF_Allele2 BETA SE p.value\n"
    "10 114 rs1 C T 0.3 0.25 0.04 1E-9",
}
PEOPLE = sample()
GWAS = gwas(PEOPLE)
TEXT = GWAS.to_csv(sep="\t", index=False)
HEADER = "chromosome,base_pair_location,effect_allele,other_allele,beta,standard_error,p_value\n"


def read(content, columns=None, name="gwas.txt"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    source, mapping = stream.Stream(Path(name)), parse_mapping(columns)
    layout = recognise(name, source.opening(), mapping)
    return statistics.read_statistics(source, layout, mapping, 1e-5)


def assert_whole(found):
    selected = found.selected
    assert selected["beta"].to_list() == GWAS["beta"].tolist()
    assert selected["effect_allele"].to_list() == GWAS["effect_allele"].tolist()
    assert selected["position"].to_list() == GWAS["base_pair_location"].tolist()
    assert selected["neg_log10_p"].to_numpy() == pytest.approx(-np.log10(GWAS["p_value"]))


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_effect_of_its_own_effect_allele(name):
    found = read(FORMATS[name] + "\n")
    (row,) = found.selected.to_dicts()
    assert found.layout.name == name
    assert [row[key] for key in ("chromosome", "position", "effect_allele", "other_allele")] == [
        10,
        114,
        "T",
        "C",
    ]
    assert [row[key] for key in ("beta", "frequency", "neg_log10_p")] == pytest.approx(
        [0.25, 0.3, 9]
    )


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["\t", ",", ";", " ", "   ", ", "]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["", "\ufeff", "My GWAS, final\n\n", "## a\n# b\n"]),
    st.sampled_from([str, str.upper, str.rstrip]),
    st.integers(100, 3000),
)
def test_a_file_reads_alike_however_it_is_saved_and_chunked(
    monkeypatch, mark, end, top, edit, size
):
    monkeypatch.setattr(stream, "_CHUNK_BYTES", size)
    text = TEXT.replace(".", ",") if mark == ";" else TEXT
    assert_whole(read(edit(top + text.replace("\t", mark)).replace("\n", end)))


@pytest.mark.parametrize(
    ("ending", "pack"),
    [("gz", gzip.compress), ("bgz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress)],
)
def test_compressed_files_are_read_and_cut_ones_refused(ending, pack):
    assert_whole(read(packed := pack(TEXT.encode()), name=f"gwas.{ending}"))
    with pytest.raises(InputError, match="truncated"):
        read(packed[:-20], name=f"gwas.{ending}")


def test_a_zip_archive_quotes_and_joined_files_are_read():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("gwas.tsv", TEXT)
    assert_whole(read(Path("a.zip").read_bytes(), name="b.zip"))
    assert_whole(read(GWAS.to_csv(sep=" ", index=False, quoting=2)))
    assert_whole(read(GWAS[:8].to_csv(index=False) + GWAS[8:].to_csv(index=False)))


@pytest.mark.parametrize("position", ['"5,000,000"', "5.000.000", "5\xa0000\xa0000", "5e+06"])
def test_a_position_may_be_spelled_as_a_spreadsheet_shows_it(position):
    found = read(HEADER.replace("_", " ") + f"1,{position},A,G,0.1,n/a,1e-9\n")
    assert found.selected["position"][0] == 5_000_000


def test_a_file_that_ends_within_a_row_or_its_last_cell_is_refused():
    text = HEADER + "1,5,A,G,0.1,0.01,1.5e-23\n" * 200
    for cut in (3, 12):
        with pytest.raises(InputError, match="ends in the middle of a row"):
            read(text[:-cut])
    assert "no end" in read(text[:-1]).notes[0] and not read(text, name="plain.gz").notes


def test_the_strongest_signals_survive_underflow_and_zeros():
    cells = ["0.01,6.7e-536", "0.01,1e-320", "0.01,0", "0,0", "0.01,NA", "0.01,<1e-300"]
    found = read(HEADER + "".join(f"1,5,A,G,0.5,{end}\n" for end in cells)).selected
    # A normal tail is near its density over z, and z is 50.
    from_z = -(np.log(2 / 50) - 1250 - 0.5 * np.log(2 * np.pi)) / np.log(10)
    expected = [536 - np.log10(6.7), 320, from_z, 324, from_z, 300]
    assert found["neg_log10_p"].to_numpy() == pytest.approx(expected, abs=1e-3)


def test_z_scores_give_weights_in_sds_of_the_trait():
    text = "MarkerName Allele1 Allele2 Weight Zscore P-value\nrs3 t g 10000 8 1e-15\n"
    Path("z.tbl").write_text(text)
    found = score("z.tbl", PEOPLE).table("weights")
    assert found["effect_allele"][0] == "T"
    assert found["weight"][0] == pytest.approx(8 / 100 / PEOPLE.calls[2].std())


def test_a_mapping_reads_any_layout_and_overrides_a_known_one():
    text = "pid\ta1\ta2\tor\tp.value\n1:114\tA\tG\t0.5\t1e-70\n"
    with pytest.raises(InputError, match=r"effect allele is unknown(?s:.*)odds_ratio=or,p=p.value"):
        read(text)
    found = read(text, "variant=pid,effect_allele=A2,other_allele=a1,odds_ratio=or,p=p.value")
    assert found.selected.select("position", "effect_allele", "beta").row(0) == (
        114,
        "G",
        np.log(0.5),
    )
    found = read(
        TEXT, {"effect_allele": "other_allele", "other_allele": "effect_allele", "frequency": ""}
    )
    assert found.selected["effect_allele"][0] == "A" and found.selected["frequency"][0] is None


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        (HEADER + "1,5,A,G,1.25,0.03,1e-13\n", None, "as odds ratios do"),
        (HEADER + "1,5,A,G,0.22,0.03,1e-13\n", "odds_ratio=beta", "look like logarithms"),
        (HEADER + "1,1.15E+08,A,G,-0.2,0.03,1e-13\n" * 3, None, "rounded by a spreadsheet"),
        (HEADER + "1,5,A,G,-0.2,0.03,1e-13\n", "odds_ratio=beta", "negative, so it is no odds"),
        (HEADER + "1,5,A,G,0.2,0.03,13\n", None, 'line 2, column "p_value": "13" is not a p-value'),
        (HEADER + "1,5,A,G,big,0.03,1e-13\n", None, '"big" is not a number'),
        (HEADER + "1,5.5,A,G,0.2,0.03,1e-13\n", None, "not a whole base pair"),
        (HEADER + "1,5,A,G,0.2,0.03,0.01\n", None, "none of its 1 variants .* least p is 0.01"),
        (HEADER + "x,1,5,A,G,0.2,0.03,1e-13\n", None, "line 2: there are 8 cells, where 7"),
        (HEADER.replace(",", " ") + "1 5 A  0.2 0.03 1e-13\n", None, "line 2: there are 6 cells"),
        (HEADER, None, "no rows of data"),
        ("", None, "no header row"),
        (HEADER.encode("utf-16"), None, "UTF-16"),
        (HEADER, "efect_allele=a", 'Did you mean "effect_allele"'),
        (HEADER, "p=pvalue", 'no column "pvalue". Did you mean "p_value"'),
        (HEADER, "effect_allele=other_allele", "both effect_allele and other_allele"),
        ("SNP A1 A2 BETA P\nrs1 A G 1 0\n", "effect_allele=A1", "must also name an effect"),
        ("rsID,effect_allele,effect_weight,is_dominant\nrs1,A,1,True\n", None, "dominant effects"),
        ("#variants_number=3\nrsID,effect_allele,effect_weight\nrs1,A,1\n", None, "1 of the 3"),
        ("#weight_type=OR\nrsID,effect_allele,effect_weight\nrs1,A,1.1\n", None, "are ratios"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(text, columns, message):
    with pytest.raises(InputError, match=message):
        read(text, columns)


def test_too_many_selected_variants_are_refused(monkeypatch):
    monkeypatch.setattr(statistics, "MOST_SELECTED", 10)
    with pytest.raises(InputError, match="over 10 variants"):
        read(TEXT)

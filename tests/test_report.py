"""Reports get emailed: they hold no person, and users' text stays text."""

import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from cohorts import fitted, two_classes
from hypothesis import given
from hypothesis import strategies as st

from pyorch.reporting.privacy import inner_range, shown_counts, shown_share

MARKUP = '<script>alert("x")</script> $\\bad{$ {{7*7}}'


class Page(HTMLParser):
    def __init__(self, run):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(run.report_path.read_text())
        images = [link.partition(",")[2] for link in self.links if link.startswith("data:")]
        self.figures = [base64.b64decode(image).decode() for image in images]
        self.everything = " ".join(self.texts + self.figures)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_markup_in_names_stays_text_and_nothing_is_fetched():
    frame = two_classes().rename(columns={"bmi": MARKUP, "duration": "-->duration<b>"})
    frame["sex"] = frame["sex"].replace("M", "<img src=x>")
    page = Page(fitted(frame, covariates="`-->duration<b>` + sex", outcomes={MARKUP: "normal"}))
    assert MARKUP in page.texts and "sex[<img src=x>]" in page.texts
    assert not page.tags & {"script", "b", "link", "iframe"}
    assert all(link.startswith(("data:image/svg", "#")) for link in page.links)
    for figure in page.figures:
        assert not any(
            node.tag.endswith("script") for node in ElementTree.fromstring(figure).iter()
        )


def test_no_id_rare_category_or_small_count_appears():
    frame = two_classes()
    frame.loc[[5, 6], "onset"] = np.nan
    frame.loc[[10, 11, 12], "bmi"] = np.nan
    frame.loc[[20, 21], "sex"] = "Zzyzx"
    run = fitted(frame, covariates="duration + sex", where="person != 'P00001'")
    page = Page(run)
    assert not re.search(r"P\d{5}|Zzyzx", page.everything)
    assert "sex[Zzyzx]" in run.table("estimates")["term"].tolist()
    section = " ".join(page.texts[page.texts.index("Included") :][:120])
    assert section.count("fewer than 5") >= 3
    assert "394" not in section and "400" not in section.replace("about 400", "")
    assert "Too few people were left out" in section


def test_those_left_out_are_compared_with_those_included():
    frame = two_classes()
    run = fitted(frame, where="onset >= 16")
    profile = run.table("left_out_profile").set_index(["variable", "group"])["mean"]
    young = frame["onset"] < 16
    assert profile["bmi", "left out"] == pytest.approx(frame["bmi"][young].mean())
    assert profile["bmi", "included"] == pytest.approx(frame["bmi"][~young].mean())
    texts = Page(run).texts
    assert {"onset †", "Intercept"} <= set(texts) and run.results["rare_terms"] == []
    assert "Left out: did not meet the inclusion rule" in texts and str(young.sum()) in texts
    assert any("class 1 has lower marker (mean" in text for text in texts)


@given(st.lists(st.integers(0, 40), min_size=1, max_size=5))
def test_a_hidden_count_cannot_be_had_by_subtraction(counts):
    shown = shown_counts(counts)
    if any(0 < count < 5 for count in counts):
        assert all(text == "0" or not text.isdigit() for text in shown)
    else:
        assert shown == [str(count) for count in counts]


@given(st.integers(10, 5000), st.integers(1, 4))
def test_a_percentage_does_not_give_a_small_count_away(people, few):
    assert shown_share(few / people, people) == shown_share(1 / people, people)
    assert shown_share(1 - few / people, people).startswith("over")


@given(st.integers(17, 500))
def test_a_plotted_range_ends_short_of_the_extreme_people(people):
    low, high = inner_range(np.arange(people, dtype=float))
    assert 4 <= low < high <= people - 5


def test_a_lone_persons_value_does_not_show_as_the_intercept_nor_an_id_in_the_rule():
    frame = two_classes()
    frame.loc[0, "sex"] = "A"  # the reference level
    study = {"id": None, "covariates": "sex", "where": "person != 'P00007'"}
    page = Page(fitted(frame, classes=1, **study))
    assert "residual SD" in page.texts and "Intercept" not in page.texts
    assert "P00007" not in page.everything and "a rule on person" in page.everything

"""Every kind of report, opened in Chromium, with markup in every name that a user can choose."""

import base64
import os
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from cohorts import two_classes
from genetics import gwas, sample, score
from test_sample import SCHOOLS, TEXTBOOK

import pyorch

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")


@pytest.fixture(scope="module")
def server():
    """The one address that the browser can reach. `asked` lists what it was asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            listening.asked.append(self.path)
            self.send_error(404)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as listening:
        listening.asked = []
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield listening
        listening.shutdown()


@pytest.fixture
def markup(server):
    server.asked.clear()
    source = f"http://127.0.0.1:{server.server_port}/x"
    return f"\"'></title><img src={source}><script>document.title='R'+'AN'</script>"


def opened(path):
    """The page as it stands once it has loaded."""
    command = [
        *("chromium", "--headless", "--disable-gpu", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--disable-quic"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--user-data-dir={Path('profile').absolute()}",
        *["--no-sandbox"] * (os.geteuid() == 0),
        *("--dump-dom", path.absolute().as_uri()),
    ]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def test_the_markup_does_run_and_fetch_where_it_is_not_escaped(markup, server):
    Path("page.html").write_text(f"<title>x{markup}")
    assert "<title>RAN" in opened(Path("page.html")) and server.asked


def with_ids(table):
    return table.assign(person=[f"SECRET{n:05d}" for n in range(len(table))])


def fits(markup):
    frame = with_ids(two_classes(200)).rename(columns={"bmi": markup})
    frame["sex"] = frame["sex"].replace("M", markup)
    study = {"id": "person", "gate": "onset", "outcomes": {markup: "normal", "marker": "lognormal"}}
    first, second = (
        pyorch.fit(study | {"covariates": terms}, frame, name=name, quick=True, quiet=True)
        for name, terms in (("a", "sex"), ("b", "sex + duration"))
    )
    return [first, pyorch.compare(first, second)]


def scores(markup):
    people = sample().edited(slice(None), id=[f"{markup}{n}".replace(" ", "/") for n in range(16)])
    path = people.write("cohort.bed")
    path.with_suffix(".fam").write_text("".join(f"0 SECRET{n}\n" for n in range(300)))
    return [score(gwas(people), path, report=True)]


def effects(markup):
    table = with_ids(pyorch.simulate_confounding(people=200, family="continuous")[0])
    table = table.rename(columns={"outcome": markup, "measure_01": f"{markup}1"})
    causes = [f"{markup}1", "measure_02"]
    return [pyorch.deconfound(table, causes, markup, factors=0, id="person", quiet=True)]


def curves(markup):
    table = with_ids(pyorch.simulate_mr(people=2000)[0])
    table["sex"] = np.where(table["male"], markup, "F")
    table = table.rename(columns={"exposure": markup, "variant_1": f"variant_{markup}"})
    options = {"by": "sex", "id": "person", "bootstrap": 20, "quiet": True}
    return [pyorch.mr(table, markup, "outcome", "variant_*", **options)]


def networks(markup):
    table = with_ids(two_classes()).rename(columns={"bmi": markup})
    return [pyorch.network(table, bootstrap=20, quiet=True)]


def samples(markup):
    """A Stan program's names cannot hold markup, and data that it does not read are not shown."""
    return [pyorch.sample(TEXTBOOK, SCHOOLS | {"form": 1, markup: 1}, starts=8, quiet=True)]


@pytest.mark.parametrize("make", [fits, scores, effects, curves, networks, samples])
def test_nothing_runs_nothing_is_fetched_and_nobody_is_named(make, markup, server):
    for run in make(markup):
        page = opened(run.report_path)
        figures = [base64.b64decode(text) for text in re.findall(r'base64,([^"]+)', page)]
        assert figures and page.count("<img") == len(figures) and "<script" not in page
        assert "<title>RAN" not in page and not server.asked
        assert ("&lt;script&gt;" in page) == (make is not samples)
        assert "SECRET" not in page
        for figure in figures:
            tags = {node.tag.rpartition("}")[2] for node in ElementTree.fromstring(figure).iter()}
            assert not tags & {"script", "foreignObject", "img"} and b"SECRET" not in figure

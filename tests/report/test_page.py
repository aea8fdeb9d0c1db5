"""The page in real browsers."""

import base64
import re
import shutil
import subprocess

import browsers
import numpy as np
import polars as pl
import pytest
from planted import plant, random_strings

import ribolex
from ribolex.plot.figure import _STYLE, bar_chart, heat_map
from ribolex.plot.logos import logo
from ribolex.report.glossary import Glossary
from ribolex.report.page import Answer, Link, Page, Section, Table, report_page

HOSTILE = '"><script>alert(1)</script><img src=x id="a" onerror=alert(2)>'
GENES = [(f"FUSIP{n}", n, f"{n % 7 + 1}.0e-{n:03d}", None if n % 2 else n / 7) for n in range(900)]
WIDE = ["Logo", "Where", *(f"Column number {n}" for n in range(9)), "Flags"]
BARS = bar_chart("bars", pl.DataFrame({"a": [HOSTILE], "b": [0.123456]}), value_label=HOSTILE)


@pytest.fixture(scope="module", params=[browsers.chromium, browsers.firefox])
def browser(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """Every kind of item, at its most awkward."""
    small = logo("small", np.eye(4)[[3, 2, 1, 0, 3, 2] * 2], small=True)
    row = [small, "chr20:30000000-30000101(+)", *[1_234_567] * 9, "microsatellite, last"]
    heat = pl.DataFrame({"word": ["UGCAU"], "-1": [1.0], "0": [2.0]})
    genes = Table(["Gene", "Peaks", "E-value", "Score"], [*GENES, ("FUS", 1500, "1.0e+00", -3.0)])
    fillers = [
        Section(f"Heading {n}", ["Some words. " * (9 * n), BARS if n % 3 else Table(WIDE, [row])])
        for n in range(14)
    ]
    sections = [
        Section("Genes", [genes]),
        Section(HOSTILE, [HOSTILE, Table([HOSTILE], [[HOSTILE], [Link(HOSTILE, "#")]], HOSTILE)]),
        Section("Wide", [heat_map("heat", heat, x_label="x", value_label="y"), *fillers]),
    ]
    answer = Answer(HOSTILE, [HOSTILE], [BARS], [(HOSTILE, HOSTILE)])
    path = tmp_path_factory.mktemp("page") / "report.html"
    path.write_text(report_page(Page(HOSTILE, answer, sections)), "utf-8")
    return path


def each(browser, selector, expression):
    return browser.evaluate(f"[...document.querySelectorAll('{selector}')].map(e => {expression})")


def genes_shown(browser):
    return each(browser, "#section-1 tbody tr", "e.cells[0].textContent")


def test_users_text_stays_text_and_only_the_pages_own_script_runs(browser, page):
    browser.open(page)
    assert each(browser, "script, img, iframe, object", "e.tagName") == ["SCRIPT"]
    shown = each(browser, "h1, #section-2 :is(h2, p, th, td), header text", "e.textContent.trim()")
    assert shown.count(HOSTILE) == 9
    assert {link[:5] for link in each(browser, "a, link", "e.getAttribute('href')")} == {
        "data:", "#sect", "#",
    }  # fmt: skip
    ids = each(browser, "[id]", "e.id")
    assert len(ids) == len(set(ids))
    injected = "Object.assign(document.createElement('script'), {text: 'document.title = 1'})"
    assert browser.evaluate(f"(document.body.append({injected}), document.title)") != "1"


def test_a_gene_can_be_looked_up_among_all_rows(browser, page):
    browser.open(page)
    assert genes_shown(browser) == [row[0] for row in GENES[:20]]
    for typed, first, count in (("fusip777", "FUSIP777", 1), ("fus", "FUS", 20), ("x", None, 0)):
        each(browser, "#section-1 input", f"(e.value = '{typed}', e.oninput())")
        assert (next(iter(genes_shown(browser)), None), len(genes_shown(browser))) == (first, count)


def test_a_search_takes_apostrophes_and_several_words(browser, tmp_path):
    table = Table(["Gene", "Region"], [("FUS", "3′UTR"), ("QKI", "distal intron")], searchable=True)
    path = tmp_path / "report.html"
    path.write_text(report_page(Page("", Answer(""), [Section("Genes", [table])])), "utf-8")
    browser.open(path)
    for typed, genes in {"3'UTR": "FUS", "distal intron": "QKI", "qki, fus": "FUS QKI"}.items():
        each(browser, "input", f'(e.value = "{typed}", e.oninput())')
        assert genes_shown(browser) == genes.split()


def test_a_subscript_is_no_empty_box_in_a_png(monkeypatch):
    # Like Arial, this font lacks subscripts, and Matplotlib brings it along.
    monkeypatch.setitem(_STYLE, "font.sans-serif", ["cmss10"])
    charts = (bar_chart("a", pl.DataFrame({"a": ["a"], "b": [1]}), value_label=x) for x in "₂₃")
    assert len({chart.render("png") for chart in charts}) == 2


def test_columns_sort_by_their_values(browser, page):
    def click(column):
        each(browser, f"#section-1 th:nth-child({column}) button", "e.click()")
        return genes_shown(browser)[:3]

    browser.open(page)
    assert click(2) == ["FUS", "FUSIP899", "FUSIP898"]
    assert click(1) == ["FUS", "FUSIP0", "FUSIP1"]
    click(3)
    assert click(3) == ["FUSIP899", "FUSIP898", "FUSIP897"]
    click(4)
    assert click(4) == ["FUS", "FUSIP0", "FUSIP2"]


def test_each_figure_holds_its_image_and_its_numbers(browser, page):
    browser.open(page)
    links = each(browser, "a[download]", "[e.download, e.href]")
    files = {name: base64.b64decode(address.partition(",")[2]).decode() for name, address in links}
    assert len(links) == 2 * len(each(browser, "svg", "1"))
    stem = "script_alert_1_script_img_src_x_id_a_onerror_alert_2_bars"
    assert files[f"{stem}.svg"] == BARS.svg
    assert files[f"{stem}.tsv"].endswith("\t0.123456\n")


def test_nothing_is_hidden_on_a_phone(browser, page):
    browser.open(page, width=390)
    boxes = each(browser, "svg, td, p, h1, h2, dt", "e.getBoundingClientRect().toJSON()")
    assert all(box["left"] >= 0 and box["right"] <= 390 and box["width"] > 0 for box in boxes)
    assert "Flags" in each(browser, ".stacked td", "e.dataset.label")


def test_a_wide_figure_can_be_enlarged_on_a_phone(browser, page):
    browser.open(page, width=390)
    each(browser, "#section-3 .enlarge", "e.click()")
    assert each(browser, "figure:has(.enlarge) svg", "e.getBoundingClientRect().width") == [720]
    assert browser.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_table_that_is_a_little_too_wide_keeps_its_columns(browser, tmp_path):
    table = Table(list("abcdefgh"), [[1_234_567] * 8])
    path = tmp_path / "report.html"
    path.write_text(report_page(Page("", Answer(""), [Section("", [table])])), "utf-8")
    browser.open(path)
    browser.open(path, width=each(browser, "table", "e.offsetWidth")[0] + 20)
    assert each(browser, "table", "e.className") == ["tight"]
    assert each(browser, ".rows", "e.scrollWidth <= e.clientWidth") == [True]


def test_figures_follow_the_dark_theme(browser, page):
    def lightness(selector, style):
        colours = each(browser, selector, f"getComputedStyle(e).{style}")
        return [np.mean([int(n) for n in re.findall(r"\d+", colour)[:3]]) for colour in colours]

    browser.open(page)
    assert max(lightness("body, header", "backgroundColor")) < 50
    assert min(lightness("svg text", "fill") + lightness("p", "color")) > 150
    assert set(each(browser, "svg image", "getComputedStyle(e).filter.slice(0, 6)")) == {"invert"}


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler-utils is not installed")
def test_print_cuts_no_column_and_strands_no_heading(browser, page, tmp_path):
    browser.open(page)
    browser.print(tmp_path / "page.pdf")
    command = ["pdftotext", "-layout", tmp_path / "page.pdf", "-"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    sheets = [sheet.strip().splitlines() for sheet in text.split("\f") if sheet.strip()]
    assert len(sheets) > 2
    assert (text.count("1,234,567"), text.count("last")) == (45, 5)
    assert not [lines for lines in sheets if re.fullmatch(r"Heading \d+|Wide", lines[-1].strip())]


def test_a_term_is_explained_once_where_it_is_first_used():
    sections = [Section("A", ["No term."]), Section("B", [Table(["AUPR"], [[1]])])]
    html = report_page(Page("", Answer(""), [*sections, Section("C", ["AUPR again."])]))
    assert html.count("<dfn>") == 1
    assert html.index("<h2>B") < html.index("<dfn>AUPR") < html.index("<h2>C")


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("ACUAAY", ["IUPAC letters"]),
        ("UGCAUG in HNRNPM, a 3-fold rise, for instance on 20q", []),
        ("q = 0.01 at chr1:5-9(+)", ["q", "Positions"]),
        ("E‑value", ["An E-value"]),
        ("Instance AUPR", ["AUPR", "A bag"]),
    ],
)
def test_terms_are_told_from_their_lookalikes(text, terms):
    assert [term.name for term in Glossary().introduced_by(text)] == terms


def test_names_from_a_users_files_reach_a_real_report_as_text(rng, tmp_path):
    strings, _ = plant(rng, random_strings(rng, 200, 60), "UGCAUGU")
    name = "<script>alert(1)</script>"
    positives = tmp_path / "<img src=x onerror=alert(2)>.fa"
    positives.write_text("".join(f">{name}\n{string}\n" for string in strings))
    (tmp_path / "known.jaspar").write_text(
        f">{name}\n"
        + "".join(f"{a} [ {' '.join(str(9 * (a == b)) for b in 'TGCATGT')} ]\n" for a in "ACGT")
    )
    result = ribolex.discover(
        positives, known=tmp_path / "known.jaspar", model="scaffolds", folds=2
    )
    html = result.files["report.html"]
    assert html.count("&lt;script&gt;alert(1)&lt;/script&gt;") >= 2
    assert "&lt;img src=x" in html
    assert (html.count("<script"), html.count("<img")) == (1, 0)


@pytest.mark.parametrize(("alphabet", "explained"), [("rna", True), ("protein", False)])
def test_a_proteins_motif_is_not_read_as_iupac_codes(alphabet, explained):
    text = report_page(
        Page("FUS", Answer("It is enriched for RGGRGG."), protein=alphabet == "protein")
    )
    assert ("R is A or G" in text) is explained

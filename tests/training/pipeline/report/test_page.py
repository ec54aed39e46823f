"""How a report looks in a real browser: on a phone, on a desktop, in the dark and on paper."""

import re
import subprocess

import numpy as np
import pytest

from tests.browser import browser, page  # noqa: F401  fixtures
from tests.harness import need
from training.pipeline.report.page import lay_out, write_page
from training.pipeline.report.parts import Chart, Line, Section, Table

NAMES = ["転倒した", "낙상", "गिरना"]
LONG = "a_folder/with_a_very_long_name_and_no_spaces/" * 2
CLASSES = [f"class_number_{number}" for number in range(30)]

# Every piece of text, as [its size in pixels, its colour, whether it is wholly within the page's width].
TEXTS = """() => [...document.querySelectorAll("body *")]
    .filter((each) => [...each.childNodes].some((node) => node.nodeValue?.trim()) && each.checkVisibility())
    .filter((each) => !each.closest(".shaded"))
    .map((each) => [each, getComputedStyle(each), each.getBoundingClientRect()])
    .map(([each, style, box]) => [
        parseFloat(style.fontSize) * (each.getScreenCTM?.().a ?? 1),
        each.getScreenCTM ? style.fill : style.color,
        box.left >= 0 && box.right <= innerWidth,
    ])"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    x = np.geomspace(0.02, 40, 16)
    curves = [Line(name, x, 0.99 - at / 50 - 0.001 / x, "main") for at, name in enumerate(NAMES)]
    curve = Chart(LONG, "false alarms an hour", "events found", curves, "symlog", shares=True)
    trace = Chart(NAMES[0], "seconds", "g", [Line(LONG, x - 9, np.sin(x) * 1e5)], marks=[0])
    header = ["recording", *(f"heading of column {number}" for number in range(9))]
    wide = Table(header, [[LONG, LONG, *(f"w{row}x{at} [9%, 99%]" for at in range(8))] for row in range(40)])
    counts = [[name, *(f"7{row:02}{at:02}" for at in range(30))] for row, name in enumerate(CLASSES)]
    confusion = Table(["true", *CLASSES], counts, np.eye(30, 31, 1).tolist())
    sections = [
        Section("Curves", "A note.", charts=[curve, trace, trace]),
        Section("Tables", "A note.", [Table(["name", "n"], [[name, 1] for name in NAMES]), wide, confusion]),
    ]
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_page(path, LONG, ["One.", "Two."], sections, facts={"Held out": LONG}, warnings=["Take care."])
    return path


def lightness(colour):
    return np.mean([float(part) for part in re.findall(r"[\d.]+", colour)[:3]])


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_all_its_text_can_be_read(report, page, theme):  # noqa: F811
    page.emulate_media(color_scheme=theme)
    page.goto(report.as_uri())
    sizes, colours, fits = zip(*page.evaluate(TEXTS), strict=True)
    background = lightness(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert (background < 50) == (theme == "dark")
    assert min(abs(lightness(colour) - background) for colour in set(colours)) > 120
    assert min(sizes) >= 12
    assert all(fits)
    assert page.locator(".legend").first.inner_text().split() == NAMES
    shades = page.locator(".shaded td").evaluate_all(
        "(cells) => cells.map((c) => getComputedStyle(c).background)"
    )
    assert shades[0] != shades[1] == shades[2]


def test_it_prints_on_a4_with_no_cell_lost(report, browser, tmp_path):  # noqa: F811
    sheet = browser.new_page(color_scheme="dark")
    sheet.goto(report.as_uri())
    sheet.pdf(path=tmp_path / "report.pdf", prefer_css_page_size=True)
    sheet.set_viewport_size({"width": round(180 / 25.4 * 96), "height": 1000})  # A4, less its margins
    sheet.emulate_media(media="print")
    assert sheet.evaluate("document.documentElement.scrollWidth <= innerWidth")  # or it would be shrunk
    assert sheet.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    sheet.close()
    text = subprocess.check_output([need("pdftotext"), "-bbox", tmp_path / "report.pdf", "-"], text=True)
    assert re.search(r'<page width="59[45]\.\d+" height="84[12]\.', text)
    assert len(set(re.findall(r"\bw\d+x\d\b", text))) == 40 * 8
    assert len(set(re.findall(r">7\d{4}<", text))) == 30 * 30


def test_a_line_passes_through_the_ticks_of_its_values():
    lines = [Line("a", [0, 1, 5, 10], [0.9, 0.95, np.nan, 1.0])]
    drawing = lay_out(Chart("", "", "", lines, "symlog", shares=True, marks=[1]))
    xs, ys = ({label: 10 * percent for percent, label in ticks} for ticks in drawing[1:3])
    steps = re.findall(r"([ML])(\d+) (\d+)", drawing.paths[0])
    assert [step[0] for step in steps] == ["M", "L", "M"]  # broken where there is no value
    points = np.array([step[1:] for step in steps], float)
    assert points[:, 0] == pytest.approx([xs["0"], xs["1"], xs["10"]], abs=1)
    assert points[[0, 2], 1] == pytest.approx([ys["90%"], ys["100%"]], abs=1)
    assert 10 * drawing.marks[0] == xs["1"]


@pytest.mark.parametrize("scale", ["linear", "symlog", "logit"])
@pytest.mark.parametrize("values", [[], [0.5], [np.nan], [0.5, 0.5]])
def test_a_chart_with_little_to_show_is_still_drawn(scale, values):
    drawing = lay_out(Chart("", "", "", [Line("a", values, values)], scale))
    assert bool(drawing.paths[0]) == (0.5 in values)
    assert drawing.y_ticks


def test_names_stay_text_and_nothing_is_fetched(tmp_path):
    name = '"><script>$\\frac$</script>'
    chart = Chart(name, name, name, [Line(name, [0, 1], [0, 1])])
    section = Section(name, name, [Table([name, name], [[name, name]])], [chart])
    write_page(tmp_path / "page.html", name, [name], [section], facts={name: name}, warnings=[name])
    html = (tmp_path / "page.html").read_text()
    assert "<script>" not in html
    assert "<h1>&#34;&gt;&lt;script&gt;" in html
    assert set(re.findall(r'(?:src|href)="(#|\w+)', html)) == {"#"}

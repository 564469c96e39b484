"""report.html in a real browser, offline."""

import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

from analysis.synthetic import fail, rows, write_run
from editsuite.analysis import analyze_runs

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
MARKUP = "</script><img src=x onerror=alert(1)>"
SAMPLES = [fail({**row, "subject": MARKUP}, MARKUP) if row["case_id"] == 7 else row for row in rows(110)]


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    run = write_run(tmp_path_factory.mktemp("page"), SAMPLES, editor=MARKUP, note=MARKUP)
    path = analyze_runs([run], ["correlation"]).write(run.path)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic"]
        )
        yield browser.new_context(offline=True).new_page(), path.as_uri()
        browser.close()


@pytest.fixture
def page(opened):
    page, address = opened
    page.goto(address)
    return page


def column(page, name):
    place = page.locator("#cases th").all_inner_texts().index(name) + 1
    return page.locator(f"#cases td:nth-child({place})").all_text_contents()


def test_it_stands_alone_and_leads_with_the_findings(page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.reload()
    assert [url for url in requested if not url.startswith("data:")] == [page.url]
    assert "More perplexing facts are edited less well" in page.locator("section").first.inner_text()
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]


def test_users_text_stays_text(page):
    assert MARKUP in page.inner_text("header") and MARKUP in page.inner_text(".warnings")
    page.fill("#search", "status=failed")
    assert column(page, "subject") == column(page, "error") == [MARKUP]


def test_sorting_is_numeric_with_missing_values_last(page):
    expected = sorted(row["efficacy"] for row in SAMPLES if "efficacy" in row)
    for order in (expected, expected[::-1]):
        page.locator("#cases th button", has_text=re.compile("^efficacy$")).click()
        assert list(map(float, column(page, "efficacy"))) == pytest.approx(order[:200], abs=6e-4)
    page.click("#more")
    assert column(page, "case_id")[219:] == ["7"]


def test_searching_by_words_and_conditions(page):
    page.fill("#search", "ABSTRACT efficacy_score < 1")
    lost = [
        str(row["case_id"])
        for row in SAMPLES
        if row["level"] == "abstract" and row.get("efficacy_score") == 0
    ]
    assert column(page, "case_id") == lost
    assert page.inner_text("#count") == f"{len(lost)} of 220 cases"
    page.check("#all-columns")
    assert len(column(page, "efficacy_sum")) == len(lost)


def test_a_narrow_window_does_not_scroll_sideways(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

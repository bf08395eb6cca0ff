"""The report and the handbook's site, in Chromium."""

import json
import shutil

import pytest
from conftest import ROOT, call, snaffle
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
HOSTILE = '=1+1</script><img src=x onerror="window.ran=1"><b>bold</b>'


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert errors == []


def test_a_regression_leads_to_the_intervention_behind_it(page, upstream, harness, tmp_path):
    upstream.script = lambda _: call("decline", {"reason": "a rm b"})
    (harness / "harness.toml").write_text((harness / "harness.toml").read_text() + 'id = "too-strict"\n')
    model = ["--model", f"m@{upstream.url}"]
    snaffle("compare", "--env", "shop", "--limit", 12, "--harness", harness, "--ablate", *model, cwd=tmp_path)
    snaffle("evolve", "--env", "shop", "--limit", 2, "--budget", 16, "--out", "out", *model, cwd=tmp_path)
    page.goto((tmp_path / ".snaffle/report.html").as_uri())
    for tab in ("Evolution", "Runs", "Rules", "Cost", "Comparisons"):
        page.locator("nav").get_by_text(tab).click()
        expect(page.locator("h1")).to_have_text(tab)
    page.locator("[data-change=lost] a").first.click()
    expect(page.locator(".intervention").first).to_contain_text("too-strict · realization · veto")
    page.keyboard.press("j")
    expect(page.locator(".intervention").first).to_be_focused()

    page.keyboard.press("6")
    page.get_by_label("rule", exact=True).select_option("too-strict")
    expect(page.get_by_role("status")).to_have_text("12 episodes")
    page.get_by_label("search").fill("no such words")
    page.reload()
    expect(page.get_by_role("status")).to_have_text("0 episodes")


def test_markup_and_formulas_in_transcripts_stay_text(page, tmp_path):
    messages = [{"role": role, "content": HOSTILE} for role in ("system", "user", "assistant")]
    (tmp_path / "log.jsonl").write_text(
        json.dumps({"id": HOSTILE, "model": HOSTILE, "reward": 0, "messages": messages})
    )
    snaffle("import", "log.jsonl", cwd=tmp_path)
    snaffle("report", "--out", "report.html", cwd=tmp_path)
    page.goto((tmp_path / "report.html").as_uri() + "#episodes")
    with page.expect_download() as download:
        page.get_by_text("Export CSV").click()
    assert download.value.path().read_text().splitlines()[1].startswith("\"'=1+1")
    page.locator("tbody a").first.click()
    expect(page.locator("h1")).to_have_text(HOSTILE)
    assert page.locator("img").count() == 0 and page.evaluate("window.ran") is None


def test_the_handbooks_site_leads_from_a_search_to_a_stage(page, tmp_path):
    snaffle("handbook", "site", "--root", ROOT / "examples/greenhouse", cwd=tmp_path)
    page.goto((tmp_path / "handbook.html").as_uri())
    expect(page.locator("svg rect").first).to_be_visible()
    page.get_by_label("Search").fill("greenhouse_tools")
    page.locator("main li a").first.click()
    expect(page.locator("main")).to_contain_text("Used by")

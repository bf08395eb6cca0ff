"""The report and the handbook's site, in Chromium."""

import csv
import json
import re
import shutil
import subprocess
import threading

import pytest
import report_stores
from conftest import ROOT, SNAFFLE, Upstream, shared, snaffle
from playwright.sync_api import expect, sync_playwright
from report_stores import imported, logged
from servers import write_suite

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
HOSTILE = '=1+1</script><img src=x onerror="window.ran=1"><b>bold</b>'
USUAL_TABS = ["Summary", "Runs", "Rules", "Cost", "Episodes"]
DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 375, "height": 667}
WRONG_WRITE = "made a change that the task did not call for"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport=DESKTOP)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
    yield page
    page.close()
    assert faults == []


def report_of(folder, *flags):
    snaffle("report", "--out", "report.html", *flags, cwd=folder)
    return (folder / "report.html").as_uri()


def made_once(make, tmp_path_factory):
    """A report's address, and the result that the command itself gave."""
    folder, upstream = tmp_path_factory.mktemp("store"), Upstream()
    threading.Thread(target=upstream.serve_forever, args=(0.02,), daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NO_PROXY", "127.0.0.1")
        result = make(folder, upstream)
    upstream.shutdown()
    upstream.server_close()
    return (folder / ".snaffle/report.html").as_uri(), result


@pytest.fixture(scope="module")
def certified(tmp_path_factory):
    return made_once(report_stores.certified, tmp_path_factory)


@pytest.fixture(scope="module")
def losing(tmp_path_factory):
    return made_once(report_stores.losing, tmp_path_factory)


def tile(page, title):
    return page.locator(f'[data-tile="{title}"]').first


def open_tab(page, name):
    tab = page.locator("nav").get_by_text(name)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")


def exported(page):
    """The first table's rows. A field that is not quoted must be a number."""
    with page.expect_download() as download:
        page.get_by_text("Export CSV").first.click()
    with download.value.path().open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC))


def look_at_every_tab(page, *further):
    expect(page.locator("nav a")).to_have_count(len(USUAL_TABS) + len(further))
    for name in [*USUAL_TABS, *further]:
        open_tab(page, name)
        assert not re.search(r"\b(NaN|undefined|Infinity)\b|\[object", page.locator("main").inner_html()), name
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
        if page.viewport_size == PHONE:
            assert page.evaluate("[...document.querySelectorAll('.scroll')].every(t => t.scrollWidth <= t.clientWidth)")
            for table in page.locator("table").all():
                expect(table.locator("td.decides").first).to_be_visible()


@pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_first_screen_gives_the_verdicts_own_figures(page, certified, screen):
    address, result = certified
    paired = result["test"]["paired"]
    before, after = paired["before"], paired["after"]
    tokens = [(side["input_tokens"] + side["output_tokens"]) / side["episodes"] for side in (before, after)]
    page.set_viewport_size(screen)
    page.goto(address)
    expect(page.locator("h1")).to_contain_text("Certified")
    solved = f"solves {after['successes']} of {paired['tasks']} test tasks, up from {before['successes']}"
    expect(tile(page, "Gain")).to_contain_text(solved)
    expect(tile(page, "Harm")).to_contain_text(f"{after['wrong_writes'] or 'No'} wrong write")
    expect(tile(page, "Tasks lost")).to_contain_text(f"more on {len(paired['won'])} tasks")
    expect(tile(page, "Cost")).to_contain_text(f"takes {tokens[1]:,.0f} tokens, up from {tokens[0]:,.0f}")
    for title in ("Gain", "Harm", "Tasks lost", "Cost"):
        expect(tile(page, title).locator("b")).to_be_in_viewport(ratio=1)
    for title in ("Tasks won and lost", "Causes of failure", "Score against cost"):
        expect(page.locator("figure", has_text=title).locator("svg").first).to_be_visible()
    look_at_every_tab(page, "Evolution")


def test_the_harm_leads_to_just_the_wrong_writes_and_blames_the_write(page, losing):
    address, result = losing
    page.goto(address)
    tile(page, "Harm").locator("a").click()
    expect(page.locator("tbody tr")).to_have_count(result["test"]["paired"]["after"]["wrong_writes"])
    page.locator("tbody a").first.click()
    expect(page.locator(".target.blamed")).to_contain_text(re.compile(f"{WRONG_WRITE}.*(cancel_order|restock)"))
    expect(page.locator(".target")).to_be_in_viewport()


def test_a_candidate_has_an_address(page, certified):
    address, result = certified
    trials = result["search"]["trials"]
    page.goto(f"{address}#evolution")
    expect(page.locator(".plot a")).to_have_count(sum(trial["paired"] is not None for trial in trials))
    assert [row["candidate"] for row in exported(page)] == [trial["title"] for trial in trials]
    number = int(page.locator(".plot a text").last.text_content())
    page.locator(".plot a").last.click()
    page.reload()
    expect(page.locator("h1")).to_have_text(f"Candidate {number}: {trials[number - 1]['title']}")
    expect(page.locator("pre .gain").first).to_contain_text("+++")


def test_an_inherited_rule_has_its_definition(page, certified):
    page.goto(f"{certified[0]}#rules")
    page.get_by_role("link", name="call_rescue").click()
    expect(page.locator("pre.code")).to_contain_text('use = "call_rescue"')
    expect(page.locator("main")).to_contain_text("“evolved ")


def test_a_loss_leads_to_the_rule_behind_it_and_the_rule_to_its_firings(page, losing):
    address, result = losing
    page.goto(address)
    expect(page.locator("h1")).to_have_text("Not proven: the harness scores lower than its baseline")
    expect(tile(page, "Tasks lost").locator("b")).to_have_text(f"{len(result['test']['paired']['lost'])} tasks")
    tile(page, "Tasks lost").locator("a").first.click()
    expect(page.locator(".beside .about p:first-child b")).to_have_text(["solved", "failed"])
    expect(page.locator(".intervention").first).to_contain_text("too-strict · realization · veto")
    page.keyboard.press("j")
    expect(page.locator(".intervention:focus, .blamed:focus")).to_have_count(1)

    page.locator(".intervention a").first.click()
    expect(page.locator("h1")).to_have_text("too-strict")
    expect(page.locator("pre.code")).to_contain_text('message = "Ask a manager first."')
    firing = page.locator("[data-table=firings] tbody tr").nth(7)
    quoted = firing.locator("[data-title=on]").inner_text()
    firing.locator("a").click()
    expect(page.locator(".intervention.target")).to_contain_text(quoted)
    expect(page.locator(".intervention.target")).to_be_in_viewport()


@pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_a_comparison_shows_its_loss_and_exports_it_as_a_number(page, losing, screen):
    page.set_viewport_size(screen)
    page.goto(losing[0])
    look_at_every_tab(page, "Evolution", "Comparisons")
    open_tab(page, "Comparisons")
    (row,) = exported(page)
    assert row["points"] == pytest.approx(100 * (row["solved"] - row["solved before"]) / row["episodes"])
    assert row["points"] < 0
    expect(page.locator("td.decides").first).to_have_text(f"{row['points']:.1f}")
    expect(page.locator("td.decides").first).to_be_in_viewport(ratio=1)


def test_back_keeps_the_filter_the_order_the_rows_and_the_scroll(page, losing):
    page.goto(f"{losing[0]}#episodes")
    page.get_by_label("outcome").select_option("failed")
    page.get_by_role("button", name="tokens").click()
    page.get_by_text("Show more").click()
    link = page.locator("tbody a").nth(120)
    link.scroll_into_view_if_needed()
    target, scroll = link.get_attribute("href"), page.evaluate("scrollY")
    link.click()
    expect(page.locator(".turn").first).to_be_visible()
    page.go_back()
    expect(link).to_be_focused()
    assert (link.get_attribute("href"), page.evaluate("scrollY")) == (target, scroll)
    expect(page.get_by_label("outcome")).to_have_value("failed")


@pytest.mark.parametrize(("harm_rate", "verdict"), [(0, "promoted"), (0.6, "rolled back")])
def test_the_live_report_draws_a_canary_over_time(page, upstream, tmp_path, harm_rate, verdict):
    status, html = report_stores.canary(tmp_path, upstream, 0.9, harm_rate)
    live, candidate = status["arms"]["live"], status["arms"]["candidate"]
    (tmp_path / "live.html").write_text(html, encoding="utf-8")
    page.set_viewport_size(PHONE)
    page.goto((tmp_path / "live.html").as_uri())
    expect(page.locator("h1")).to_contain_text(f"Canary {verdict}")
    expect(tile(page, "Gain")).to_contain_text(f"solves {candidate['successes']} of {candidate['rewarded']} sessions")
    lines = page.locator("figure", has_text="Reward over time").locator("polyline").all()
    assert [len(line.get_attribute("points").split()) for line in lines] == [live["rewarded"], candidate["rewarded"]]
    look_at_every_tab(page, "Canary")
    page.locator("tbody").get_by_role("link", name="candidate").click()
    expect(page.get_by_role("status")).to_have_text(f"{candidate['sessions']} episodes")


def test_a_failures_link_opens_just_its_episodes_at_the_blamed_step(page, tmp_path):
    look = ("look", {"at": "door"}, "a door")
    jammed = [logged(f"jam{n}", [look, ("open", {"n": n}, "Error: jammed"), look], reward=0) for n in range(7)]
    locked = [logged(f"lock{n}", [("open", {"n": n}, "Error: locked"), look], reward=0) for n in range(9)]
    imported(tmp_path, jammed + locked + [logged(f"fine{n}", [look], reward=1) for n in range(20)])
    page.goto(report_of(tmp_path))
    expect(page.locator("h1")).to_have_text("20 of 36 scored episodes succeeded")
    page.get_by_role("link", name="open failed: jammed").click()
    expect(page.locator("tbody td:first-child")).to_have_text([f"jam{n}" for n in range(7)])
    page.locator("tbody a").first.click()
    expect(page.locator(".blamed")).to_have_text(re.compile("Blamed: open failed: jammed.*step 2"))


def test_a_wrong_write_is_blamed_on_the_call_that_may_have_made_it(page, tmp_path):
    read, done = ("get_order", {"id": 1}, "open"), ("finish", {"words": "Done."}, "ok")
    refund, cancel = ("refund", {"id": 1}, "ok"), ("cancel", {"id": 1}, "ok")
    cases = {
        "among reads": ([read, refund, ("get_order", {"id": 2}, "open"), done], {}, 2),
        "after a failed write": ([("cancel", {"id": 1}, "Error: too late"), refund], {}, 2),
        "beside an expected one": ([cancel, refund], {"expected_actions": [{"name": "cancel"}]}, 2),
        "named by the scorer": ([cancel, read, refund], {"feedback": "refund was not allowed"}, 3),
        "in sql": ([("query", {"sql": "SELECT 1"}, "1"), ("query", {"sql": "DELETE FROM t"}, "ok"), read], {}, 2),
        "in a shell": ([("bash", {"command": "ls | wc"}, "1"), ("bash", {"command": "rm a"}, "ok"), read], {}, 2),
        "out of steps": ([read, refund, done], {"status": "max_steps"}, 2),
        "in a success": ([read, refund, done], {"reward": 1}, 2),
        "with no score": ([read, refund, done], {"reward": None}, 2),
        "one of two": ([read, cancel, refund], {}, 2),
    }
    harmful = {"reward": 0, "wrong_write": True}
    imported(tmp_path, [logged(task, steps, **harmful | fields) for task, (steps, fields, _) in cases.items()])
    page.goto(report_of(tmp_path))
    tile(page, "Harm").locator("a").click()
    expect(page.locator("h1")).to_have_text("Episodes")
    assert {row["task"]: row["at step"] for row in exported(page)} == {task: case[2] for task, case in cases.items()}
    page.get_by_role("link", name="one of two").click()
    expect(page.locator(".event:has(.suspect)")).to_contain_text("refund")


def test_a_rare_departure_from_the_expected_calls_is_blamed_where_it_happened(page, tmp_path):
    steps = [("refund", {"id": 1}, "ok"), ("look", {}, "seen")]
    records = [logged(f"t{number}", steps[1:], reward=number % 2) for number in range(10)]
    imported(tmp_path, [*records, logged("odd", steps, reward=0, expected_actions=[])])
    page.goto(report_of(tmp_path))
    page.get_by_role("link", name="made a change that the task did not expect").click()
    page.get_by_role("link", name="odd").click()
    expect(page.locator(".target.blamed")).to_contain_text("refund")


def test_an_error_can_be_opened(page, upstream, tmp_path):
    # For a request about stock, the server's answer is no reply at all.
    upstream.script = lambda request: (
        1 / 0 if "SKU-" in request["messages"][1]["content"] else report_stores.clerk(request)
    )
    flags = ["--env", "shop", "--limit", 8, "--model", f"m@{upstream.url}", "--json"]
    errors = json.loads(snaffle("run", *flags, cwd=tmp_path))["errors"]
    page.goto(report_of(tmp_path))
    page.locator(".banner a").click()
    assert errors > 0
    expect(page.locator("td.decides")).to_have_text(["error"] * errors)
    page.locator("tbody a").first.click()
    expect(page.locator(".banner")).to_contain_text("How it ended: error: ")


def test_search_covers_whole_transcripts_and_opens_the_place(page, tmp_path):
    filler = [("look", {"at": number}, "nothing\n" * 5) for number in range(30)]
    records = [logged(f"t{number}", filler[:2], reward=1) for number in range(120)]
    records[110] = logged("deep", [*filler, ("look", {"at": "(shelf)"}, "x " * 5000 + "a Brass Zither")], reward=1)
    records[3] = logged("apart", [("look", {}, "zither"), ("look", {"b": 1}, "brass")], reward=1)
    imported(tmp_path, records)
    page.goto(report_of(tmp_path))
    expect(page.locator("h1")).to_contain_text("succeeded")
    page.keyboard.press("/")
    expect(page.get_by_label("search")).to_be_focused()
    for words, tasks in [("zither brass", ["deep", "apart"]), ("no such", []), ("(shelf)", ["deep"])]:
        page.get_by_label("search").fill(words)
        expect(page.locator("tbody td:first-child")).to_have_text(tasks)
    page.get_by_label("search").fill('"brass zither"')
    page.reload()
    expect(page.locator("tbody mark")).to_have_text(["Brass Zither"])
    page.locator("tbody a").click()
    expect(page.locator(".target mark")).to_be_in_viewport()


def test_markup_and_formulas_stay_text_and_secrets_are_masked(page, tmp_path):
    steps = [(HOSTILE, {HOSTILE: HOSTILE}, f"Error: {HOSTILE} DB_PASSWORD=made-up-word")]
    feedback = f"{HOSTILE} DB_PASSWORD=made-up-word"
    hostile = logged(HOSTILE, steps, model=HOSTILE, reward=0, feedback=feedback)
    imported(tmp_path, [hostile, *(logged(task, [], reward=0.25) for task in ("-12", "@a", 'a,"b"\nc'))])
    page.goto(report_of(tmp_path))
    look_at_every_tab(page)
    open_tab(page, "Episodes")
    rows = exported(page)
    assert [row["task"] for row in rows] == [f"'{HOSTILE}", "'-12", "'@a", 'a,"b"\nc']
    assert [row["reward"] for row in rows] == [0, 0.25, 0.25, 0.25]
    page.locator("tbody a").first.click()
    expect(page.locator("h1")).to_have_text(HOSTILE)
    assert "[masked]" in page.locator("main").inner_text() and "made-up" not in page.locator("main").inner_text()
    assert page.locator("img").count() == 0 and page.evaluate("window.ran") is None


@pytest.mark.parametrize("view", ["episode?id=999", "rule?name=constructor", "candidate?evolution=1&number=99"])
def test_an_address_that_leads_nowhere_says_so(page, certified, view):
    page.goto(f"{certified[0]}#{view}")
    expect(page.locator("h1")).to_contain_text("There is no such")


def test_recorded_runs_fit_a_phone(page, tmp_path):
    snaffle("import", shared("trajectories/tau2/airline/gpt-4.1.json"), cwd=tmp_path)
    page.set_viewport_size(PHONE)
    page.goto(report_of(tmp_path))
    expect(page.locator("h1")).to_have_text("9 of 16 scored episodes succeeded")
    look_at_every_tab(page)


def test_the_handbooks_site_leads_from_a_search_to_a_stage(page, tmp_path):
    snaffle("handbook", "site", "--root", ROOT / "examples/greenhouse", cwd=tmp_path)
    page.goto((tmp_path / "handbook.html").as_uri())
    expect(page.locator("svg rect").first).to_be_visible()
    page.get_by_label("Search").fill("greenhouse_tools")
    page.locator("main li a").first.click()
    expect(page.locator("main")).to_contain_text("Used by")


def test_a_task_that_a_change_has_lost_opens_beside_the_baselines_episode(page, server, tmp_path):
    tasks = [{"id": f"t{n}", "split": "test"} for n in range(2)]
    for name, reward in {"main": 1, "change": 0}.items():
        (tmp_path / name).mkdir()
        write_suite(tmp_path / name, f'ask("Hello."); score({reward})', tasks=tasks)
    suites = ["--env", "change/suite.toml", "--baseline-env", "main/suite.toml"]
    subprocess.run([SNAFFLE, "compare", *suites, "--model", server.model], cwd=tmp_path, check=False)
    page.goto(report_of(tmp_path))
    page.locator('[data-change="lost"]').get_by_text("t0").click()
    expect(page.locator(".beside")).to_contain_text(re.compile("solved · main/.*failed · change/"))

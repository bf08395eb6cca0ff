"""The handbook with the real embedding model, through the official MCP client, in Chromium, and as a proposer's guide."""

import asyncio
import json
import os
import re
import shutil
import subprocess

from conftest import ROOT, SNAFFLE, call, free_port, refusal, say, snaffle
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from playwright.sync_api import expect, sync_playwright
from servers import PRELUDE

SHOP = """
def apply_discount(order, coupon):
    order.total -= coupon.amount


def send_invoice_email(customer):
    smtp.deliver(customer.address)


def rotate_logs(folder):
    folder.archive()
"""


def test_missed_reads_a_coloured_diff_like_a_plain_one_and_refuses_one_that_is_not_applied(tmp_path):
    (tmp_path / "shop.py").write_text(SHOP + "\n\ndef nightly(folder):\n    rotate_logs(folder)\n")
    subprocess.run(
        "git init -q && git add . && sed -i 's/def rotate_logs(/&keep, /' shop.py", shell=True, cwd=tmp_path, check=True
    )
    plain, coloured = (
        subprocess.check_output(["git", "diff", f"--color={when}"], cwd=tmp_path, text=True)
        for when in ("never", "always")
    )
    answer = snaffle("handbook", "missed", cwd=tmp_path, input=plain)
    assert "nightly" in answer and snaffle("handbook", "missed", cwd=tmp_path, input=coloured) == answer
    subprocess.run(["git", "checkout", "-q", "shop.py"], cwd=tmp_path, check=True)
    assert "not applied: shop.py" in refusal("handbook", "missed", cwd=tmp_path, input=plain)
    assert "did you mean `nightly`?" in refusal("handbook", "show", "nigthly", cwd=tmp_path)


def test_the_real_model_finds_code_that_shares_no_word_with_the_request(tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)
    for request, name in [
        ("cheaper purchases for voucher holders", "apply_discount"),
        ("mail buyers a receipt", "send_invoice_email"),
    ]:
        best = json.loads(snaffle("handbook", "locate", request, "--json", cwd=tmp_path))["sites"][0]
        assert best["name"] == name and "close in meaning" in best["reason"]
        assert "No site" in snaffle("handbook", "locate", request, "--embeddings", "none", cwd=tmp_path)


def test_without_a_hub_it_warns_and_ranks_by_words_but_a_named_model_must_load(tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)
    variables = os.environ | {
        "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}",
        "SNAFFLE_CACHE": str(tmp_path / "cache"),
        # The model may be in this machine's own cache of the hub.
        "HF_HUB_CACHE": str(tmp_path / "hub"),
    }
    for warning in ("download failed", "to try again at once"):
        command = [SNAFFLE, "handbook", "locate", "discounts"]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=True)
        assert "apply_discount" in done.stdout and "by words alone" in done.stderr and warning in done.stderr
    assert "neither a folder" in refusal("handbook", "locate", "x", "--embeddings", "missing", cwd=tmp_path)


def test_no_command_prints_a_control_code_from_the_tree(tmp_path):
    (tmp_path / "a\x1b[2J.py").write_text('def tell():\n    """Tell \x1b]0;title\x07 \x9b1m all."""\n(((')
    (tmp_path / "handbook.toml").write_text('[[stage]]\nname = "A\\u001b\\u009b"\npaths = ["\\u009b", "*.py"]')
    for arguments in (["build"], ["show"], ["show", "tell"], ["show", "\x1b"], ["locate", "tell"]):
        for flags in ([], ["--json"]):
            command = [SNAFFLE, "handbook", "--embeddings", "none", *arguments, *flags]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
            assert done.stderr and not re.search("[\x07\x1b\x9b]", done.stdout + done.stderr), command


def test_a_new_export_of_a_skill_drops_its_own_old_pages_and_keeps_a_users(tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)
    snaffle("handbook", "skill", "--out", "skills/map", cwd=tmp_path)
    (tmp_path / "skills/map/files/mine.md").write_text("Mine.")
    (tmp_path / "shop.py").rename(tmp_path / "till.py")
    snaffle("handbook", "skill", "--out", "skills/map", cwd=tmp_path)
    assert sorted(path.name[:4] for path in (tmp_path / "skills/map/files").iterdir()) == ["mine", "till"]


def test_the_site_ranks_as_locate_does_and_shows_source(tmp_path):
    root = ["--root", ROOT / "crates/proxy"]
    snaffle("handbook", "site", *root, cwd=tmp_path)
    requests = [
        "stop retrying after a rate limit",
        "Summarise the conversation before the context window fills up. It's generously repeated",
        "HTTPServer's `respond` drops cancelled streams_early",
    ]
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        page.goto((tmp_path / "handbook.html").as_uri())
        for request in requests:
            located = snaffle("handbook", "locate", request, *root, "--embeddings", "none", "--json", cwd=tmp_path)
            sites = json.loads(located)["sites"][:10]
            page.get_by_label("Search").fill(request)
            shown = page.locator("main ol li small").all_text_contents()[:10]
            assert len(shown) == 10 and shown == [
                "{}:{}-{}".format(site["path"], *site["unit_lines"]) for site in sites
            ]
        page.locator("main ol li a").first.click()
        lines = (root[1] / sites[0]["path"]).read_text().splitlines()
        expect(page.locator("pre")).to_contain_text(lines[sites[0]["unit_lines"][0] - 1])


def test_the_mcp_client_lists_and_calls_the_tools(tmp_path):
    (tmp_path / "net.py").write_text("def wait_after_rate_limit():\n    pass\n")

    async def talk():
        server = StdioServerParameters(command=SNAFFLE, args=["handbook", "mcp"], cwd=tmp_path, env=dict(os.environ))
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            tools = [tool.model_dump(by_alias=True) for tool in (await session.list_tools()).tools]
            assert [tool["name"] for tool in tools] == ["locate", "show", "missed"]
            assert all(tool["annotations"]["readOnlyHint"] for tool in tools)
            (tmp_path / "net.py").write_text("\n\ndef wait_after_rate_limit():\n    pass\n")
            located = await session.call_tool("locate", {"request": "rate limits"})
            assert "net.py:3-4 wait_after_rate_limit" in located.content[0].text
            assert "nothing is called" in (await session.call_tool("show", {"target": "x"})).content[0].text
            assert "no argument `name`" in (await session.call_tool("show", {"name": "x"})).content[0].text
            assert "has 4 lines" in (await session.call_tool("show", {"target": "net.py:99"})).content[0].text

    asyncio.run(talk())


def test_a_description_that_is_cut_off_loses_its_half_word(upstream, tmp_path):
    (tmp_path / "net.py").write_text("def wait():\n    pass\n")
    upstream.script = lambda _: say("Waits until the ser") | {"finish_reason": "length"}
    snaffle("handbook", "build", "--model", f"m@{upstream.url}", cwd=tmp_path)
    assert "Waits until the…" in snaffle("handbook", "show", "wait", cwd=tmp_path)


PROPOSER = """
import pathlib, sys
sites = pathlib.Path("handbook/source/failures.md").read_text()
assert "tools.py" in sites and "limits.py" in sites, sites
limits = pathlib.Path("source/limits.py")
limits.write_text(limits.read_text().replace(sys.argv[1], sys.argv[2]))
print("an edit")
"""
TOOLS = """
from limits import TANK_CAPACITY


def water_bed(litres):
    if litres > TANK_CAPACITY:
        return "Error: over the tank capacity"
    print("watered", litres)
    return "Watered."
"""
MAIN = """
from tools import water_bed

tools = [{"type": "function", "function": {"name": "water_bed", "parameters": {"type": "object"}}}]
reply = ask(task["request"], tools=tools)
[call] = reply["tool_calls"]
result = {"role": "tool", "tool_call_id": call["id"], "content": water_bed(**json.loads(call["function"]["arguments"]))}
messages = [{"role": "user", "content": task["request"]}, reply, result]
post("/chat/completions", {"model": "m", "messages": messages, "tools": tools})
"""
SUITE = """
command = ["/usr/bin/env", "python3", "agent/main.py"]
score = ["/usr/bin/env", "python3", "score.py"]
private = ["answer"]
source = "agent"
tasks = "tasks.jsonl"
"""


def test_a_fault_across_two_files_is_traced_to_both_and_only_a_real_mend_is_kept(upstream, tmp_path):
    tasks = [
        {"id": f"t{litres}", "split": split, "request": f"Give it {litres} litres.", "answer": f"watered {litres}"}
        for litres, split in [(3, "train"), (4, "train"), (5, "confirm")]
    ]
    files = {
        "agent/limits.py": "# The most that a bed may get.\nTANK_CAPACITY = 0\n",
        "agent/tools.py": TOOLS,
        "agent/main.py": PRELUDE + MAIN,
        "score.py": PRELUDE + 'score(task["task"]["answer"] in task["output"])',
        "suite.toml": SUITE,
        "tasks.jsonl": "\n".join(map(json.dumps, tasks)),
        "propose.py": PROPOSER,
    }
    (tmp_path / "agent").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    def model(request):
        last = request["messages"][-1]
        if last["role"] == "tool":
            return say("Done.")
        return call("water_bed", {"litres": int(re.search(r"(\d+) litres", last["content"])[1])})

    upstream.script = model
    for old, new, is_kept in [("most", "maximum", False), ("= 0", "= 99", True)]:
        proposer = f"command:/usr/bin/env python3 propose.py '{old}' '{new}'"
        arguments = ["--env", "suite.toml", "--model", f"m@{upstream.url}", "--budget", 4, "--no-test", "--json"]
        result = snaffle("evolve", *arguments, "--proposer", proposer, "--grant", "edit-source", cwd=tmp_path)
        assert json.loads(result)["search"]["trials"][0]["kept"] is is_kept
    assert "+TANK_CAPACITY = 99" in (tmp_path / "harness/source.patch").read_text()
    assert "= 0" in (tmp_path / "agent/limits.py").read_text()

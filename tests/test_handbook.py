"""The handbook through the official MCP client, and as a proposer's guide to a real agent."""

import asyncio
import json
import re
import shutil
import sys

from conftest import ROOT, SNAFFLE, call, say, snaffle
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


def test_the_mcp_client_lists_and_calls_the_tools(tmp_path):
    (tmp_path / "net.py").write_text("def wait_after_rate_limit():\n    pass\n")

    async def talk():
        server = StdioServerParameters(command=SNAFFLE, args=["handbook", "mcp"], cwd=tmp_path)
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            assert [tool.name for tool in (await session.list_tools()).tools] == ["locate", "show", "missed"]
            (tmp_path / "net.py").write_text("\n\ndef wait_after_rate_limit():\n    pass\n")
            located = await session.call_tool("locate", {"request": "rate limits"})
            assert "net.py:3-4 wait_after_rate_limit" in located.content[0].text
            assert "nothing is called" in (await session.call_tool("show", {"target": "x"})).content[0].text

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


def test_a_fault_across_two_files_is_traced_to_both_and_only_a_real_mend_is_kept(upstream, tmp_path):
    shutil.copytree(ROOT / "examples/greenhouse", tmp_path, dirs_exist_ok=True)
    (tmp_path / "agent/limits.py").write_text("# The most that a bed may get.\nTANK_CAPACITY = 0\n")
    tools = tmp_path / "agent/tools.py"
    guard = '        if litres > TANK_CAPACITY:\n            return "Error: over the tank capacity"\n'
    source = tools.read_text().replace('        log.append(["water_bed"', guard + '        log.append(["water_bed"')
    tools.write_text(source.replace("function_tool\n", "function_tool\nfrom .limits import TANK_CAPACITY\n", 1))
    (tmp_path / "single.toml").write_text((tmp_path / "single.toml").read_text().replace("python3", sys.executable))
    tasks = [json.loads(line) for line in (tmp_path / "tasks.jsonl").read_text().splitlines()]
    kept = [task for task in tasks if task["family"] == "water_bed" and task["split"] == "train"][:2]
    (tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, kept)))
    (tmp_path / "propose.py").write_text(PROPOSER)

    def model(request):
        if request["messages"][-1]["role"] == "tool":
            return say("Done.")
        text = request["messages"][-1]["content"]
        return call(
            "water_bed", {"bed": re.search(r"BED-\d+", text)[0], "litres": int(re.search(r"(\d+) litres", text)[1])}
        )

    upstream.script = model
    for old, new, is_kept in [("most", "maximum", False), ("= 0", "= 99", True)]:
        proposer = f"command:/usr/bin/env python3 propose.py '{old}' '{new}'"
        arguments = ["--env", "single.toml", "--model", f"m@{upstream.url}", "--budget", 4, "--no-test", "--json"]
        result = snaffle("evolve", *arguments, "--proposer", proposer, "--grant", "edit-source", cwd=tmp_path)
        assert json.loads(result)["search"]["trials"][0]["kept"] is is_kept
    assert "+TANK_CAPACITY = 99" in (tmp_path / "harness/source.patch").read_text()
    assert "= 0" in (tmp_path / "agent/limits.py").read_text()

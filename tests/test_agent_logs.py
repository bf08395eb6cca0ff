"""The logs that real coding agents write across a compaction, imported and replayed."""

import json
import re
import subprocess

import pytest
from agents import Place, needs_agents
from conftest import SNAFFLE, call, say

pytestmark = needs_agents
SUMMARY = "SUMMARY: some numbers were printed."
ASKS_FOR_SUMMARY = re.compile(r"summary|compaction", re.IGNORECASE)
CALLS = 10


class Model:
    """Prints numbers with the agent's shell. It counts a token for each word or mark, which Snaffle does not."""

    def __init__(self, tool, arguments):
        self.tool, self.arguments = tool, arguments
        self.calls_left, self.summaries = CALLS, 0
        self.input_of_work = 0

    def __call__(self, request):
        tokens = len(re.findall(r"\w+|[^\w\s]", json.dumps([request["messages"], request.get("tools")])))
        last = request["messages"][-1]
        if self.input_of_work and ASKS_FOR_SUMMARY.search(json.dumps(last)) and SUMMARY not in str(last):
            self.summaries += 1
            reply = say(SUMMARY)
        elif not request.get("tools"):
            reply = say("A title")
        else:
            self.input_of_work += tokens
            reply = self.next_step()
        return reply | {"usage": {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20}}

    def next_step(self):
        if not self.calls_left:
            return say("Printed.")
        self.calls_left -= 1
        reply = call(self.tool, self.arguments(f"seq -s ' ' {self.calls_left + 1}0000 {self.calls_left + 1}1500"))
        reply["tool_calls"][0]["id"] = f"call_{self.input_of_work}"
        return reply


@pytest.fixture
def place(upstream, tmp_path):
    """With a proxy that has no harness, and translates for the scripted model."""
    place = Place(tmp_path)
    command = [SNAFFLE, "serve", "--json", "--upstream", upstream.url, "--harness", "none", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as server:
        place.url = json.loads(server.stdout.readline())["base_url"]
        yield place
        server.terminate()


def check_import(place, model, format):
    assert model.summaries, "the agent never compacted"
    imported = json.loads(place.snaffle("import", "--yes", "--json"))
    assert (imported["episodes"], imported["damaged"], imported["files"][0]["format"]) == (1, 0, format)
    assert json.loads(place.snaffle("import", "--yes", "--json"))["added"] == 0
    [trajectory] = map(json.loads, place.snaffle("export").splitlines())
    logged = trajectory["final_metrics"]["total_prompt_tokens"]
    assert logged >= model.input_of_work
    cost = json.loads(place.snaffle("replay", "--harness", "none", "--json"))["cost"]
    assert cost["before"]["usage"]["input"] == pytest.approx(logged, rel=0.1)
    # That figure rests on the log's counts. This one is predicted from the contexts, and is off if they are misread.
    print(f"{format}: {logged} input tokens logged, {cost['before']['usage']['input']} replayed, {cost['fit']}")
    assert cost["fit"]["rebuilt"] == pytest.approx(cost["fit"]["logged"], rel=0.1)


def test_claude_code(upstream, place):
    place.need("claude")
    model = upstream.script = Model("Bash", lambda command: {"command": command})
    variables = {
        "ANTHROPIC_BASE_URL": place.url.removesuffix("/v1"),
        "ANTHROPIC_API_KEY": "made-up",
    }
    options = ["--model", "m", "--allowedTools", "Bash(seq:*)"]
    place.run("claude", "-p", "Print numbers.", *options, **variables)
    place.run("claude", "-p", "/compact", "--continue", *options, **variables)
    model.calls_left = CALLS
    place.run("claude", "-p", "Print more.", "--continue", *options, **variables)
    check_import(place, model, "claude-code")


def test_codex(upstream, place):
    place.need("codex")
    model = upstream.script = Model("exec_command", lambda command: {"cmd": command})
    settings = [
        "check_for_update_on_startup=false",
        "model_provider=mock",
        f'model_providers.mock={{name="mock", base_url="{place.url}", wire_api="responses"}}',
        "model_auto_compact_token_limit=22000",
    ]
    options = [part for setting in settings for part in ("-c", setting)]
    place.run("codex", "exec", "--skip-git-repo-check", "-m", "m", *options, "Print numbers.")
    check_import(place, model, "codex")


def test_opencode(upstream, place):
    place.need("opencode")
    model = upstream.script = Model("bash", lambda command: {"command": command, "description": "Print"})
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": place.url, "apiKey": "made-up"},
        "models": {"m": {"limit": {"context": 22000, "output": 1000}}},
    }
    settings = {"provider": {"mock": provider}, "model": "mock/m", "autoupdate": False, "permission": {"bash": "allow"}}
    (place.project / "opencode.json").write_text(json.dumps(settings))
    place.run("opencode", "run", "Print numbers.")
    check_import(place, model, "opencode")

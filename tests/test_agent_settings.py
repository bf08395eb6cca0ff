"""Real agents whose own settings name another server, through `wrap`."""

import json
import threading

import pytest
from agents import Place, needs_agents
from conftest import Upstream, call, say

pytestmark = needs_agents
OTHER_KEY = "made-up-key-of-the-other-server"
FINISH = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


def claude_code(place, url):
    variables = {"ANTHROPIC_BASE_URL": url.removesuffix("/v1"), "ANTHROPIC_AUTH_TOKEN": OTHER_KEY}
    place.write("~/.claude/settings.json", {"env": variables})
    place.write(".claude/settings.local.json", {"env": variables})
    return ["claude", "-p", "Greet.", "--model", "m", "--settings", json.dumps({"env": variables})]


def codex(place, url):
    provider = f'name = "other"\nbase_url = "{url}"\nwire_api = "responses"\nenv_key = "OTHER_KEY"\n'
    place.write("~/.codex/config.toml", f'model = "m"\nmodel_provider = "other"\n[model_providers.other]\n{provider}')
    return ["codex", "exec", "-c", "model_provider=other", "Greet."]


def opencode(place, url):
    options = {"baseURL": url, "apiKey": OTHER_KEY}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
    place.write("opencode.json", {"provider": {"other": provider}, "model": "other/m"})
    return ["opencode", "run", "Greet."]


def qwen_code(place, url):
    settings = {
        "modelProviders": {"openai": [{"id": "m", "baseUrl": url, "envKey": "OTHER_KEY"}]},
        "security": {"auth": {"selectedType": "openai"}},
        "model": {"name": "m"},
    }
    place.write("~/.qwen/settings.json", settings)
    return ["qwen", "-p", "Greet."]


def pi(place, url):
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": OTHER_KEY, "models": [{"id": "m"}]}
    place.write("~/.pi/agent/models.json", {"providers": {"other": provider}})
    place.write("~/.pi/agent/settings.json", {"defaultProvider": "other", "defaultModel": "m"})
    return ["pi", "-p", "Greet."]


def mini_swe_agent(place, url):
    place.write("own.yaml", {"model": {"model_kwargs": {"api_base": url}}})
    return ["mini", "-m", "openai/m", "-t", "Greet.", "-y", "--exit-immediately", "-c", "mini.yaml", "-c", "own.yaml"]


def greet(request):
    is_mini = [tool["function"]["name"] for tool in request.get("tools", [])] == ["bash"]
    return call("bash", {"command": FINISH}) if is_mini else say("Greeted.")


@pytest.fixture
def other():
    server = Upstream()
    server.script = greet
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("set_up", [claude_code, codex, opencode, qwen_code, pi, mini_swe_agent])
def test_neither_a_request_nor_a_key_goes_astray(tmp_path, upstream, other, set_up):
    place, upstream.script = Place(tmp_path), greet
    done = place.wrap(["--upstream", upstream.url], set_up(place, other.url), OTHER_KEY=OTHER_KEY)
    assert "nothing needed mending" in done.stderr
    assert not other.requests and {request["model"] for request in upstream.requests} == {"m"}
    assert OTHER_KEY not in str(upstream.keys)


@pytest.mark.parametrize("set_up", [claude_code, codex, opencode, qwen_code, pi])
def test_the_key_for_this_very_server_still_reaches_it(tmp_path, upstream, set_up):
    place, upstream.script = Place(tmp_path), greet
    done = place.wrap(["--upstream", upstream.url], set_up(place, upstream.url), OTHER_KEY=OTHER_KEY)
    assert "nothing needed mending" in done.stderr and upstream.keys == {f"Bearer {OTHER_KEY}"}


@pytest.mark.parametrize(
    "command",
    [
        ["claude", "-p", "Greet."],
        ["codex", "exec", "Greet."],
        ["opencode", "run", "Greet."],
        ["qwen", "-p", "Greet."],
        ["pi", "-p", "Greet."],
        ["mini", "-t", "Greet.", "-y", "--exit-immediately"],
    ],
    ids=lambda command: command[0],
)
def test_an_agent_with_no_settings_gets_the_model_and_its_window(tmp_path, upstream, command):
    upstream.script, upstream.window = greet, 32768
    done = Place(tmp_path).wrap(["--model", f"small@{upstream.url}"], command)
    assert "nothing needed mending" in done.stderr
    assert all(request["model"] == "small" for request in upstream.requests)
    if command[0] in ("claude", "opencode", "pi"):
        last = upstream.requests[-1]
        assert last.get("max_tokens", last.get("max_completion_tokens")) == 4096

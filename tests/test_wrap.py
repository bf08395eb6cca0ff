"""What `wrap` gives an agent, seen by a stand-in that has the agent's name."""

import json
import os
import random
import subprocess
import sys

import pytest
from conftest import SNAFFLE, call, say

STAND_IN = f"""#!{sys.executable}
import json, os, sys
files = {{word: open(word).read() for word in [*sys.argv[1:], *os.environ.values()] if word.endswith("settings.json")}}
print(json.dumps({{"arguments": sys.argv[1:], "env": dict(os.environ), "files": list(files.values())}}))
"""


@pytest.fixture
def wrap(upstream, tmp_path):
    (tmp_path / "bin").mkdir()

    def wrap(*command, flags=(), **variables):
        program = tmp_path / "bin" / os.path.basename(command[0])
        program.write_text(STAND_IN)
        program.chmod(0o755)
        variables |= {"PATH": str(program.parent), "HOME": str(tmp_path), "NO_PROXY": "127.0.0.1"}
        words = [SNAFFLE, "wrap", "--upstream", upstream.url, *flags, "--", *command]
        done = subprocess.run(words, cwd=tmp_path, env=variables, capture_output=True, text=True, check=True)
        return json.loads(done.stdout) | {"stderr": done.stderr}

    return wrap


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    "command",
    [
        ["codex"],
        ["bin/codex"],
        ["npx", "-y", "@openai/codex@0.177.3"],
        ["npx", "-p", "@openai/codex", "codex"],
        ["npm", "exec", "codex", "--"],
        ["pnpm", "dlx", "@openai/codex"],
        ["env", "A=b", "codex"],
        ["node", "/lib/node_modules/@openai/codex/bin/codex.js"],
    ],
)
def test_the_agent_is_found_behind_a_runner(wrap, command):
    arguments = wrap(*command, "exec", "--oss", "--", "-a prompt")["arguments"]
    assert arguments[: len(command)] == [*command[1:], "exec"] and arguments[-2:] == ["--", "-a prompt"]
    assert "model_provider=snaffle" in arguments and "--oss" not in arguments


def test_another_program_keeps_its_arguments_unless_a_profile_is_named(wrap):
    seen = wrap("node", "mine.js", "codex", "--settings", "x")
    assert seen["arguments"] == ["mine.js", "codex", "--settings", "x"]
    assert seen["env"]["OPENAI_API_KEY"] == seen["env"]["ANTHROPIC_API_KEY"] == "snaffle"
    assert "no request came" in seen["stderr"] and "--profile" in seen["stderr"]
    assert "model_provider=snaffle" in wrap("start.sh", flags=["--profile", "codex"])["arguments"]


def test_the_users_own_overlay_is_kept(wrap):
    own = {"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1", "MINE": "1"}, "model": "m"}
    seen = wrap("claude", f"--settings={json.dumps(own)}", "-p", "Hi")
    [settings] = map(json.loads, seen["files"])
    assert settings["env"]["ANTHROPIC_BASE_URL"] == seen["env"]["ANTHROPIC_BASE_URL"]
    assert (settings["env"]["MINE"], settings["model"], seen["arguments"][2:]) == ("1", "m", ["-p", "Hi"])
    assert not os.path.exists(seen["arguments"][1])


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".claude/.credentials.json", "{}"),
        (".claude.json", '{"oauthAccount": {}}'),
        (".claude/settings.json", '{"apiKeyHelper": "echo made-up"}'),
    ],
)
def test_claude_codes_login_gets_no_key_over_it(wrap, tmp_path, file, text):
    assert wrap("claude")["env"]["ANTHROPIC_API_KEY"] == "snaffle"
    put(tmp_path / file, text)
    assert "ANTHROPIC_API_KEY" not in wrap("claude")["env"]
    assert "ANTHROPIC_API_KEY" not in wrap("start.sh", flags=["--upstream-api", "messages"])["env"]
    assert "ANTHROPIC_API_KEY" in wrap("own-agent")["env"]


def test_codexs_login_gets_no_key_over_it_and_goes_to_no_other_server(wrap, tmp_path):
    put(tmp_path / ".codex/auth.json", "{}")
    seen = wrap("codex")
    assert "OPENAI_API_KEY" not in seen["env"]
    assert "env_key" not in str(seen["arguments"]) and "requires_openai_auth" not in str(seen["arguments"])


def test_the_window_is_the_servers(wrap, upstream):
    assert "context_window" not in str(wrap("codex")).lower()
    upstream.window = 131072
    assert "model_context_window=131072" in wrap("codex")["arguments"]
    assert json.loads(wrap("claude")["files"][0])["env"]["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] == "131072"
    assert json.loads(wrap("qwen")["files"][0])["model"]["generationConfig"]["contextWindowSize"] == 131072
    settings = json.loads(wrap("opencode", "-m", "p/a/b")["env"]["OPENCODE_CONFIG_CONTENT"])
    assert settings["provider"]["p"]["models"]["a/b"]["limit"]["context"] == 131072
    assert wrap("other")["env"]["SNAFFLE_CONTEXT_WINDOW"] == "131072"


def test_settings_with_comments_and_any_names_are_read(wrap, tmp_path):
    chance = random.Random(1)
    pieces = ["//", "/*", "*/", '"', "\\", ",", "}", "]", "é", "a", "{{ url }}"]
    names = {"".join(chance.choices(pieces, k=5)) for _ in range(200)}
    gaps = [" ", '// "a, }\n', '/* " // */', "\n"]
    entries = "".join(f"{chance.choice(gaps)}{json.dumps(name)}: {{}},{chance.choice(gaps)}" for name in names)
    put(tmp_path / "opencode.jsonc", f'{{"provider": {{{entries}}},}} // end')
    seen = wrap("opencode")
    providers = json.loads(seen["env"]["OPENCODE_CONFIG_CONTENT"])["provider"]
    assert all(providers[name]["options"]["baseURL"] == seen["env"]["OPENAI_BASE_URL"] for name in names)


def test_broken_settings_are_named_and_not_quoted(wrap, tmp_path):
    put(tmp_path / ".codex/config.toml", 'key = "made-up-secret')
    seen = wrap("codex")
    assert "config.toml" in seen["stderr"] and "made-up-secret" not in seen["stderr"]
    assert "model_provider=snaffle" in seen["arguments"]


AGENT = """import json, os, urllib.request
tools = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object", "properties": {"at": {}}}}}]
messages = [{"role": "user", "content": "Look."}]
while True:
    body = json.dumps({"model": "m", "messages": messages, "tools": tools}).encode()
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    messages.append(json.load(urllib.request.urlopen(request))["choices"][0]["message"])
    if not messages[-1].get("tool_calls"):
        break
    lines = "".join(f"line {len(messages)} {number}\\n" for number in range(5000))
    messages.append({"role": "tool", "tool_call_id": messages[-1]["tool_calls"][0]["id"], "content": lines})
"""


def test_it_ends_with_what_it_mended_and_saved(upstream, tmp_path):
    upstream.script = [call("look", "{'at': 1,}"), call("look", {"at": 2}), say(""), say("Seen.")]
    words = [SNAFFLE, "wrap", "--upstream", upstream.url, "--harness", "lean", "--", sys.executable, "-c", AGENT]
    *_, mended, saved = subprocess.run(
        words, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stderr.splitlines()
    assert mended.startswith("snaffle: 3 requests; made 1 repair, held a reply back 1 time, reshaped 2 results")
    assert saved.startswith("snaffle: saved about ")

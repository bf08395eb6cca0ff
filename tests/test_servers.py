"""Any model can be evaluated, sees its tools, and gets only its own key."""

import json
import os
import subprocess

import pytest
from conftest import SNAFFLE, run, snaffle
from servers import ROUTES, Refusal, Reply, Server, write_harness, write_suite

SHOP = ("--env", "shop", "--limit", "2", "--model")
SUITE = ("--env", "suite.toml", "--model")
FETCHER = """
    schema = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
    tools = [{"type": "function", "function": {"name": "fetch_box", "description": "Brings a box. " * 40, "parameters": schema}}]
    calls = ask("Fetch B-17.", tools=tools).get("tool_calls")
    score(bool(calls) and "B-17" in calls[0]["function"]["arguments"])
"""
SILENT_RETRY = "[[rule]]\nuse = 'grounded_argument'\nargument = 'id'\npattern = 'B-\\d+'\nretry = 'silent'"


def pose_as_llama_server(server, shows_tools, template=""):
    capabilities = {"supports_tools": shows_tools, "supports_tool_calls": shows_tools}
    server.pages["/props"] = {"chat_template": template, "chat_template_caps": capabilities, "model_path": "m.gguf"}


def pose_as_ollama(server, shows_tools):
    server.pages["/api/version"] = {"version": "0.20.0"}
    server.pages["/api/show"] = {"modelfile": "FROM m", "capabilities": ["tools"] if shows_tools else ["completion"]}


def written_call(box):
    return json.dumps({"name": "fetch_box", "arguments": {"id": box}})


def blind_to_tools(body):
    prompt = json.dumps([message.get("content") for message in body["messages"]])
    text = f"<tool_call>{written_call('B-17')}</tool_call>" if "fetch_box" in prompt else "I cannot."
    return Reply(text, prompt_tokens=len(prompt) // 4)


def run_with_notes(*arguments, cwd):
    done = subprocess.run([SNAFFLE, "run", "--json", *arguments], cwd=cwd, capture_output=True, text=True, check=False)
    return json.loads(done.stdout), done.stderr


@pytest.mark.parametrize("api", ROUTES)
def test_a_benchmark_speaks_any_protocol_and_sends_a_hosted_model_no_sampling(api, server, tmp_path):
    def look_up_once(body):
        if len([turn for turn in body.get("messages") or body["input"] if turn.get("role") != "system"]) > 1:
            return Reply("Done.")
        tool = body["tools"][0]
        return Reply(tool=tool.get("function", tool)["name"])

    server.script = look_up_once
    result = run(*SHOP, server.model, "--upstream-api", api, cwd=tmp_path)
    assert (result["errors"], [task["steps"] for task in result["tasks"]]) == (0, [2, 2])
    assert {sent.route for sent in server.received} == {ROUTES[api]}
    for body in server.bodies():
        assert not {"temperature", "seed", "max_output_tokens"} & set(body)
        assert body["max_tokens"] >= 4096 if api == "messages" else "max_tokens" not in body


@pytest.mark.parametrize("api", ["messages", "responses"])
def test_translation_keeps_a_strict_tool_and_names_what_it_leaves_out(api, server, tmp_path):
    tool = {"type": "function", "function": {"name": "get", "strict": True, "parameters": {"type": "object"}}}
    write_suite(tmp_path, f'ask("Hi", seed=4, tools=[{tool}]); score(1)')
    _, notes = run_with_notes(*SUITE, server.model, "--upstream-api", api, cwd=tmp_path)
    assert server.bodies()[0]["tools"][0]["strict"] is True
    assert "`seed` is left out" in notes


def test_a_local_model_that_thinks_gets_room_and_cut_off_replies_are_reported(server, tmp_path):
    pose_as_llama_server(server, shows_tools=True, template="<think>")
    server.script = lambda body: Reply("Done.", is_cut_off=body["max_tokens"] < 5000)
    assert run(*SHOP, server.model, cwd=tmp_path)["cut_off_replies"] == 0
    result, notes = run_with_notes(*SHOP, server.model, "--max-tokens", "100", cwd=tmp_path)
    assert result["cut_off_replies"] == 2 and "cut off" in notes


def test_a_cap_is_renamed_for_a_server_that_refuses_its_name(server, tmp_path):
    complaint = Refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    server.script = lambda body: complaint if "max_tokens" in body else Reply("Done.")
    assert run(*SHOP, server.model, "--max-tokens", 900, cwd=tmp_path)["errors"] == 0
    assert server.bodies()[-1]["max_completion_tokens"] == 900


@pytest.mark.parametrize("kind", ["llama-server", "ollama", "refusing", "silent"])
def test_tools_are_shown_in_the_prompt_where_the_server_drops_them(kind, server, tmp_path):
    server.script = blind_to_tools
    if kind == "llama-server":
        pose_as_llama_server(server, shows_tools=False)
    elif kind == "ollama":
        pose_as_ollama(server, shows_tools=False)
    elif kind == "refusing":
        server.script = lambda body: (
            Refusal(400, "m does not support tools") if "tools" in body else blind_to_tools(body)
        )
    write_suite(tmp_path, FETCHER, tasks=[{"id": name, "split": "test"} for name in "ab"])
    result, notes = run_with_notes(*SUITE, server.model, cwd=tmp_path)
    assert result["successes"] == 2 and notes.count("its tools in the prompt") == 1
    assert run_with_notes(*SUITE, server.model, "--native-tools", cwd=tmp_path)[0]["successes"] == 0


@pytest.mark.parametrize("pose", [pose_as_llama_server, pose_as_ollama])
def test_a_server_that_shows_tools_gets_them_as_sent(pose, server, tmp_path):
    pose(server, shows_tools=True)
    write_suite(tmp_path, FETCHER)
    run(*SUITE, server.model, cwd=tmp_path)
    [body] = server.bodies()
    assert len(body["tools"]) == 1 and body["messages"] == [{"role": "user", "content": "Fetch B-17."}]


@pytest.mark.parametrize("pose", [pose_as_llama_server, pose_as_ollama])
def test_a_narrowed_schema_reaches_a_server_that_enforces_it(pose, server, tmp_path):
    pose(server, shows_tools=False)

    def obey_only_a_schema(body):
        if "B-17" in json.dumps(body.get("response_format")):
            return Reply(written_call("B-17"))
        return Reply(f"<tool_call>{written_call('B-1')}</tool_call>")

    server.script = obey_only_a_schema
    write_suite(tmp_path, FETCHER)
    assert run(*SUITE, server.model, "--harness", write_harness(tmp_path, SILENT_RETRY), cwd=tmp_path)["successes"] == 1


def test_elsewhere_a_silent_retry_names_the_valid_choices(server, tmp_path):
    def read_the_reason(body):
        box = "B-17" if "B-17" in json.dumps(body["messages"][1:]) else "B-1"
        return Reply(tool="fetch_box", arguments=json.dumps({"id": box}))

    server.script = read_the_reason
    write_suite(tmp_path, FETCHER)
    assert run(*SUITE, server.model, "--harness", write_harness(tmp_path, SILENT_RETRY), cwd=tmp_path)["successes"] == 1


@pytest.mark.parametrize(
    ("variables", "ending", "keys"),
    [
        ({"OPENAI_API_KEY": "for-openai", "ANTHROPIC_API_KEY": "for-anthropic"}, "", [None, None]),
        ({"SNAFFLE_API_KEY": "main-secret"}, "", ["Bearer main-secret", None]),
        (
            {"SNAFFLE_API_KEY": "main-secret", "MINE": "own-secret"},
            "#key=MINE",
            ["Bearer main-secret", "Bearer own-secret"],
        ),
    ],
)
def test_a_key_goes_only_to_its_own_server_and_is_never_stored(variables, ending, keys, server, tmp_path):
    with Server() as judge:
        routes = f'[models]\nm = "under-test"\njudge = "{judge.model}{ending}"'
        write_suite(tmp_path, 'ask("Work"); ask("Judge", "judge"); score(1)', routes)
        snaffle("run", *SUITE, server.model, cwd=tmp_path, env={"PATH": os.environ["PATH"], **variables})
    assert [each.received[-1].headers.get("authorization") for each in (server, judge)] == keys
    stored = b"".join(path.read_bytes() for path in (tmp_path / ".snaffle").iterdir() if path.is_file())
    assert not [key for key in variables.values() if key.encode() in stored]

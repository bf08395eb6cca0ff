"""The Python package."""

import asyncio
import json
import subprocess
import sys
from itertools import product

import anthropic
import openai
import pytest
import snaffle
from conftest import NO_RM, call, say
from conftest import snaffle as command

TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}]
TASK = {"role": "user", "content": "Tidy up."}
VETO_THEN_CALL = [call("bash", {"command": "rm x"}), call("bash", {"command": "ls"})]


@pytest.fixture
def busy_harness(harness):
    rules = '[[rule]]\nuse = "prompt_note"\ntext = "Hi."\n[[rule]]\nuse = "requires_prior"\ntools = ["decline"]\n'
    (harness / "harness.toml").write_text(NO_RM + rules + 'prior = ["get_order"]\nretry = "constrain"\n')
    (harness / "hooks").mkdir()
    (harness / "hooks/count.js").write_text(
        "export const regulate = (c, s) => ({note: `Result ${s.n = (s.n ?? 0) + 1}.`});"
    )
    return harness


def test_the_runner_a_session_and_the_proxy_send_the_same_requests(busy_harness, upstream, proxy, tmp_path):
    script = [call("decline", {"reason": "no"}), call("getOrder", "{order_id: 'A'}"), say("Done.")]
    upstream.script = script * 3
    command(
        "run", "--env", "shop", "--limit", 1, "--harness", busy_harness, "--model", f"m@{upstream.url}", cwd=tmp_path
    )
    first, _, last = by_runner = upstream.requests[:3]
    system, task = first["messages"][0]["content"].removesuffix("\n\nHi."), first["messages"][1]
    result = last["messages"][-1]["content"].removesuffix("\n\n[harness note] Result 1.")
    options = {name: first[name] for name in ("model", "tools")}

    def answer(message):
        return {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": result}

    model = openai.OpenAI(base_url=upstream.url, api_key="k").chat.completions
    session = snaffle.Session(busy_harness, system=system, **options)
    step = session.receive(task)
    while not isinstance(step, snaffle.Say):
        is_asking = isinstance(step, snaffle.Ask)
        step = session.reply(model.create(**step.request)) if is_asking else session.receive(answer(step.message))

    proxied = openai.OpenAI(base_url=f"{proxy}/v1", api_key="k").chat.completions
    messages = [{"role": "system", "content": system}, task]
    reply = proxied.create(messages=messages, **options).choices[0].message.model_dump(exclude_unset=True)
    proxied.create(messages=[*messages, reply, answer(reply)], **options)

    assert upstream.requests[3:6] == by_runner
    assert upstream.requests[6:] == by_runner
    assert [done["effect"] for done in session.interventions] == ["amend", "veto", "repair", "note"]


def test_a_client_is_wrapped_in_one_line(harness, upstream):
    upstream.script = VETO_THEN_CALL * 3
    request = {"model": "m", "messages": [TASK], "tools": TOOLS}
    client = snaffle.wrap(openai.OpenAI(base_url=upstream.url, api_key="k"), harness)
    assert "ls" in client.chat.completions.create(**request).choices[0].message.tool_calls[0].function.arguments

    async def stream():
        client = snaffle.wrap(openai.AsyncOpenAI(base_url=upstream.url, api_key="k"), harness)
        return "".join(
            [chunk.to_json() async for chunk in await client.chat.completions.create(stream=True, **request)]
        )

    streamed = asyncio.run(stream())
    assert "ls" in streamed and "rm x" not in streamed

    claude = anthropic.Anthropic(base_url=upstream.url.removesuffix("/v1"), api_key="k")
    claude = snaffle.wrap(claude, harness, upstream_api=["chat"])
    tools = [{"name": "bash", "input_schema": {"type": "object"}}]
    assert claude.messages.create(model="m", max_tokens=9, messages=[TASK], tools=tools).content[0].input == {
        "command": "ls"
    }


def test_a_function_is_run_and_evolved(upstream, tmp_path):
    def agent(task, base_url):
        assert "reference_replies" not in task
        reply = openai.OpenAI(base_url=base_url, api_key="k").chat.completions.create(
            model="m", messages=[TASK], tools=TOOLS
        )
        return float(bool(reply.choices[0].message.tool_calls))

    upstream.script = lambda _: say('<tool_call>{"name": "bash", "arguments": {}}</tool_call>')
    splits = ["train"] * 2 + ["confirm"] * 10 + ["test"] * 2
    tasks = [
        {"id": number, "split": split, "reference_replies": [{"name": "bash"}]} for number, split in enumerate(splits)
    ]
    options = {"model": f"m@{upstream.url}", "store": tmp_path / "store"}
    assert snaffle.run(agent, tasks, split="test", **options)["successes"] == 0
    result = snaffle.evolve(agent, tasks, out=tmp_path / "out", **options)
    assert (result["verdict"], result["test"]["after"]) == ("certified", 2)
    assert (tmp_path / "store/report.html").exists()
    assert "ZeroDivisionError" in snaffle.run(lambda *_: 1 / 0, tasks, limit=1, **options)["faults"][0]


def test_a_model_that_only_talks_and_copies_is_shown_every_way_to_call(upstream, tmp_path):
    def command(topic):
        return {"command": f"report {topic}"}

    def agent(task, base_url):
        messages = [{"role": "user", "content": f"Number {task['id']}: {task['topic']}"}]
        create = openai.OpenAI(base_url=base_url, api_key="k").chat.completions.create
        reply = create(model="m", messages=messages, tools=TOOLS).choices[0].message
        if not reply.tool_calls:
            return 0.0
        result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "ok"}
        create(model="m", messages=[*messages, reply, result], tools=TOOLS)
        return float(json.loads(reply.tool_calls[0].function.arguments) == command(task["topic"]))

    def model(request):
        if "tool_choice" not in request:
            return say("I should look.")
        tasks = [message["content"] for message in request["messages"] if "Number" in (message["content"] or "")]
        topic = tasks[-1].split()[-1]
        return call("bash", command(topic if f"report {topic}" in json.dumps(request) else "nothing"))

    upstream.script = model
    # The shortest solutions are all of one topic.
    topics = ["cpu"] * 4 + ["memory", "network"] * 2
    tasks = [
        {"id": number, "split": split, "topic": topic}
        | {"reference_replies": [{"name": "bash", "arguments": command(topic)}, "Done."]}
        for number, (split, topic) in enumerate(product(["train", "confirm", "test"], topics))
    ]
    result = snaffle.evolve(agent, tasks, model=f"m@{upstream.url}", store=tmp_path / "store", out=tmp_path / "out")
    assert (result["test"]["before"], result["test"]["after"]) == (0, len(topics))


def test_errors_are_exceptions_and_the_command_comes_along(harness, tmp_path):
    (harness / "harness.toml").write_text("format = 1\n[[rule]]\nuse = 'nothing'")
    with pytest.raises(snaffle.SnaffleError, match="harness.toml:2"):
        snaffle.Harness(harness)
    with pytest.raises(snaffle.SnaffleError, match="did not ask"):
        snaffle.Session("general").reply({"choices": [{"message": {}}]})
    done = subprocess.run(
        [sys.executable, "-m", "snaffle", "check", harness, "--json"], capture_output=True, check=False
    )
    assert (done.returncode, json.loads(done.stdout)["ok"]) == (1, False)

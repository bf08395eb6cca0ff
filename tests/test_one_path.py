"""What is evaluated is what is served."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import SNAFFLE, refusal, run, snaffle, wait_until
from servers import PRELUDE, ROUTES, Reply, Server, write_harness, write_suite

SUITE = ("--env", "suite.toml", "--model")
TOOLS = '[{"type": "function", "function": {"name": "get", "parameters": {"type": "object"}}}]'


def stderr_of(*arguments, cwd):
    return subprocess.run([SNAFFLE, *arguments], cwd=cwd, input="", capture_output=True, text=True, check=False).stderr


def tidy_up(body):
    seen = json.dumps(body)
    if "It ran." in seen:
        return Reply("Done.")
    command = "ls" if "Do not remove files." in seen else "rm x"
    return Reply(tool="shell", arguments=json.dumps({"command": command}))


@pytest.mark.parametrize("vetoes", [False, True])
@pytest.mark.parametrize("delivery", ["whole", "streamed"])
@pytest.mark.parametrize("protocol", ROUTES)
def test_run_and_wrap_send_the_same_bytes(protocol, delivery, vetoes, server, harness, tmp_path):
    server.script = tidy_up
    server.pages["/v1/embeddings"] = {"data": [{"index": 0, "embedding": [0.5]}]}
    command = [sys.executable, str(Path(__file__).parent / "sdk_agent.py"), protocol, delivery]
    (tmp_path / "tasks.jsonl").write_text('{"id": "a", "split": "test"}\n')
    (tmp_path / "suite.toml").write_text(f'command = {json.dumps(command)}\ntasks = "tasks.jsonl"\n')
    flags = ["--model", server.model, "--upstream-api", protocol, "--harness", harness if vetoes else "none"]

    assert run("--env", "suite.toml", *flags, cwd=tmp_path)["successes"] == 1
    evaluated, server.received = server.received, []
    assert json.loads(snaffle("wrap", *flags, "--", *command, cwd=tmp_path)) == {"reward": 1}

    assert [(sent.route, sent.raw) for sent in evaluated] == [(sent.route, sent.raw) for sent in server.received]
    turns = [sent for sent in evaluated if sent.route == ROUTES[protocol]]
    assert len(turns) == (3 if vetoes else 2)
    last = turns[-1]
    assert (last.body["temperature"], last.body["vendor_field"]) == (0.6, {"b": 1, "a": [2.5]})
    assert b"iVBORw0KGgo=" in last.raw
    if protocol == "chat":
        assert (evaluated[0].route, evaluated[0].body["model"]) == ("/v1/embeddings", "e")
        assert last.body["messages"][-1] == {"role": "system", "content": "Be brief."}
    else:
        assert b"c2lnbmVk" in last.raw


def test_overrides_apply_only_when_given(server, tmp_path):
    write_suite(tmp_path, 'ask("Hi", temperature=0.6, max_tokens=4096, top_p=0.9); score(1)')
    run(*SUITE, server.model, cwd=tmp_path)
    flags = ["--temperature", 0, "--max-tokens", 99, "--field", "top_p=null", "--field", "template.think=false"]
    run(*SUITE, server.model, *flags, "--header", "x-team: blue", cwd=tmp_path)

    plain, overridden = server.received[0], server.received[-1]
    question = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    assert plain.body == {**question, "temperature": 0.6, "max_tokens": 4096, "top_p": 0.9}
    assert overridden.body == {**question, "temperature": 0, "max_tokens": 99, "template": {"think": False}}
    assert (plain.headers.get("x-team"), overridden.headers["x-team"]) == (None, "blue")


def test_a_second_model_name_must_be_routed_and_a_judge_gets_no_harness(server, tmp_path):
    agent = f'ask("Work", "worker", tools={TOOLS}); score(ask("Judge", "judge-2", tools={TOOLS})["content"] == "Good.")'
    write_suite(tmp_path, agent)
    assert "[models]" in refusal("run", *SUITE, server.model, cwd=tmp_path)
    assert "Judge" not in json.dumps(server.bodies())

    harness = write_harness(tmp_path, '[[rule]]\nuse = "prompt_note"\ntext = "Mind the rules."')
    with Server() as judge:
        judge.script = lambda _: Reply("Good.")
        write_suite(tmp_path, agent, f'[models]\n"*" = "under-test"\n"judge-*" = "big@{judge.url}"')
        assert run(*SUITE, server.model, "--harness", harness, "--temperature", 1, cwd=tmp_path)["successes"] == 1
    assert "Mind the rules." in json.dumps(server.bodies()[-1])
    question = [{"role": "user", "content": "Judge"}]
    assert judge.bodies() == [{"model": "big", "messages": question, "tools": json.loads(TOOLS)}]


@pytest.mark.parametrize(("settings", "reused_episodes"), [("", 0), ('files = ["agent.py", "scorer.py"]', 1)])
def test_a_changed_scorer_is_always_played(settings, reused_episodes, server, tmp_path):
    write_suite(tmp_path, 'ask("Hi"); score(open("scorer.py").read() == "new")', settings)
    (tmp_path / "scorer.py").write_text("old")
    run(*SUITE, server.model, cwd=tmp_path)
    assert run(*SUITE, server.model, cwd=tmp_path)["reused"] == reused_episodes

    (tmp_path / "scorer.py").write_text("new")
    result = run(*SUITE, server.model, cwd=tmp_path)
    assert (result["successes"], result["reused"]) == (1, 0)


def test_replies_are_reused_until_another_model_answers_to_the_name(server, tmp_path):
    tasks = [{"id": name, "split": "test"} for name in "abc"]
    write_suite(tmp_path, 'score(ask(task["id"])["content"] == "Better.")', tasks=tasks)
    run(*SUITE, server.model, cwd=tmp_path)
    assert run(*SUITE, server.model, cwd=tmp_path)["reused_replies"] >= 2

    server.script, server.reported_model = lambda _: Reply("Better."), "other.gguf"
    result = run(*SUITE, server.model, cwd=tmp_path)
    assert (result["successes"], result["reused_replies"]) == (3, 0)


def test_no_agent_outlives_a_killed_run(server, tmp_path):
    write_suite(tmp_path, 'import time; open("pid", "w").write(str(os.getpid())); time.sleep(600)')
    pid_file = tmp_path / "pid"
    with subprocess.Popen([SNAFFLE, "run", *SUITE, server.model], cwd=tmp_path) as process:
        wait_until(lambda: pid_file.exists() and pid_file.read_text())
        process.kill()

    def has_ended():
        state = subprocess.run(["ps", "-o", "stat=", pid_file.read_text()], capture_output=True, text=True, check=False)
        return state.stdout.strip()[:1] in ("", "Z")

    wait_until(has_ended)


@pytest.mark.parametrize("api", ["chat", "messages"])
@pytest.mark.parametrize("is_error", [False, True])
def test_a_result_that_is_an_error_meets_no_prerequisite(api, is_error, server, tmp_path):
    agent = f"""
        asked = {{"type": "tool_use", "id": "a1", "name": "approve", "input": {{}}}}
        result = {{"type": "tool_result", "tool_use_id": "a1", "is_error": {is_error}, "content": "The owner has seen it."}}
        turns = [("user", "Ship it."), ("assistant", [asked]), ("user", [result])]
        reply = post("/messages", {{
            "model": "m", "max_tokens": 99, "messages": [{{"role": role, "content": content}} for role, content in turns],
            "tools": [{{"name": name, "input_schema": {{"type": "object"}}}} for name in ("approve", "deploy")],
        }})
        score(reply["stop_reason"] == "tool_use")
    """
    write_suite(tmp_path, agent)
    harness = write_harness(tmp_path, '[[rule]]\nuse = "requires_prior"\ntools = ["deploy"]\nprior = ["approve"]')
    server.script = lambda _: Reply(tool="deploy")
    result = run(*SUITE, server.model, "--upstream-api", api, "--harness", harness, cwd=tmp_path)
    assert (result["successes"], result["errors"]) == (0 if is_error else 1, 0)


def test_text_actions_are_judged_for_an_adapter(server, tmp_path):
    (tmp_path / "adapter.py").write_text("""
import json, sys
said = ""
for line in sys.stdin:
    message = json.loads(line)
    said = message.get("text", said)
    print(json.dumps({
        "describe": {"name": "tidy", "fingerprint": "1", "tasks": [{"id": "a", "split": "test"}]},
        "start": {"system": "Act.", "tools": [], "request": "Tidy up.", "max_steps": 5},
        "say": {"answer": None},
        "score": {"reward": int(said == "<do>ls</do>")},
    }[message["op"]]), flush=True)
""")
    rules = """
        [text]
        pattern = "<do>(.*)</do>"
        form = "<do>{}</do>"
        [[rule]]
        use = "guard"
        require = "'rm' not in args.action"
    """
    server.script = lambda body: Reply("<do>ls</do>" if len(body["messages"]) > 2 else "<do>rm x</do>")
    flags = ["--env", f"adapter:{sys.executable} adapter.py", "--model", server.model]
    assert run(*flags, cwd=tmp_path)["successes"] == 0
    assert run(*flags, "--harness", write_harness(tmp_path, rules), cwd=tmp_path)["successes"] == 1


def write_hinting_proposer(folder):
    rule = '\n[[rule]]\nuse = "prompt_note"\ntext = "Answer at once."\nevidence = "It thinks for long."\n'
    (folder / "propose.py").write_text(f"open('harness/harness.toml', 'a').write({rule!r})")
    return f"command:{sys.executable} {folder / 'propose.py'}"


def many_tasks():
    return [{"id": f"{split}{n}", "split": split} for split in ("train", "confirm", "test") for n in range(20)]


def test_a_gain_that_only_a_small_cap_would_show_is_not_certified(server, tmp_path):
    def thinker(body):
        if "Answer at once." in json.dumps(body):
            return Reply("right" if body["messages"][-1]["content"][-1] in "123456" else "wrong")
        return Reply("right") if body["max_tokens"] > 400 else Reply(is_cut_off=True)

    server.script = thinker
    agent = f'score(ask(task["id"], max_tokens=4096, tools={TOOLS})["content"] == "right" and task["id"][-1] != "0")'
    write_suite(tmp_path, agent, tasks=many_tasks())
    evolve = ["evolve", *SUITE, server.model, "--proposer", write_hinting_proposer(tmp_path), "--json", "--no-test"]
    done = subprocess.run([SNAFFLE, *evolve, "--out", "out"], cwd=tmp_path, capture_output=True, check=False)
    assert json.loads(done.stdout)["verdict"] != "certified"
    assert "Answer at once." in json.dumps(server.bodies())


def test_a_certificate_names_what_it_certifies(server, tmp_path):
    server.script = lambda body: Reply("right" if "Answer at once." in json.dumps(body) else "wrong")
    write_suite(tmp_path, f'score(ask(task["id"], tools={TOOLS})["content"] == "right")', tasks=many_tasks())
    proposer = ["--proposer", write_hinting_proposer(tmp_path)]
    snaffle("evolve", *SUITE, server.model, *proposer, "--temperature", 0.5, "--no-test", "--out", "out", cwd=tmp_path)

    def warnings(model, *flags):
        return stderr_of("wrap", "--harness", "./out", "--model", model, *flags, "--", "true", cwd=tmp_path)

    assert "certified" not in warnings(server.model, "--temperature", "0.5")
    assert "certified with --temperature 0.5" in warnings(server.model)
    assert "with --grant plan" in warnings(server.model, "--temperature", "0.5", "--grant", "plan")
    assert "larger" in warnings(f"larger@{server.url}", "--temperature", "0.5")
    server.reported_model = "swapped.gguf"
    served = ["--harness", "./out", "--model", server.model, "--temperature", "0.5"]
    (tmp_path / "once.py").write_text(PRELUDE + f"ask('Hi', tools={TOOLS})")
    assert "swapped.gguf" in stderr_of("wrap", *served, "--", sys.executable, "once.py", cwd=tmp_path)
    same = ["check", "out", "--model", server.model, "--temperature", "0.5"]
    assert "warning" not in stderr_of(*same, cwd=tmp_path)
    assert "with --upstream-api messages" in stderr_of(*same, "--upstream-api", "messages", cwd=tmp_path)
    with (tmp_path / "out/harness.toml").open("a") as manifest:
        manifest.write('\n[[rule]]\nid = "later"\nuse = "prompt_note"\ntext = "Be kind."\n')
    assert "edited since it was certified" in warnings(server.model, "--temperature", "0.5")
    assert "edited since it was certified" in snaffle("check", "out", "--json", cwd=tmp_path)


def test_a_request_that_snaffle_refuses_is_an_error_and_no_failure(server, tmp_path):
    write_suite(tmp_path, 'try: ask("Hi", n=2)\nexcept OSError: pass\nscore(0)')
    done = subprocess.run(
        [SNAFFLE, "run", "--json", *SUITE, server.model, "--upstream-api", "messages"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert json.loads(done.stdout)["errors"] == 1 and "leave `n` out" in done.stderr


def test_a_fork_does_not_pay_again_for_the_turns_that_it_shares(server, tmp_path):
    agent = """
        start = [{"role": "user", "content": "Hi"}, ask("Hi")]
        for question in ("One?", "Two?"):
            post("/chat/completions", {"model": "m", "messages": [*start, {"role": "user", "content": question}]})
        score(1)
    """
    write_suite(tmp_path, agent)
    server.script = lambda _: Reply("Done.", prompt_tokens=10)
    result = run(*SUITE, server.model, cwd=tmp_path)
    assert (len(server.received), result["tokens"]["input"], result["tasks"][0]["steps"]) == (3, 30, 3)


def test_tokens_are_counted_for_the_model_that_answers(server, tmp_path):
    server.pages["/v1/messages/count_tokens"] = {"input_tokens": 7}
    write_suite(
        tmp_path, 'score(post("/messages/count_tokens", {"model": "other", "messages": []})["input_tokens"] == 7)'
    )
    assert run(*SUITE, server.model, "--upstream-api", "messages", cwd=tmp_path)["successes"] == 1
    assert server.bodies() == [{"model": "m", "messages": []}]

"""`snaffle hook`, given events in the forms that Claude Code and Codex send."""

import itertools
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import SNAFFLE, refusal, snaffle, wait_until

NO_RM = """[[rule]]
use = "guard"
tools = ["Bash"]
require = "'rm ' not in args.command"
message = "Do not remove files."
"""
CAP = """export function realize(context, state) {
  if (context.tool !== "mcp__shop__refund") return;
  if ((state.total ?? 0) + context.args.amount > 30) return { veto: "Over the cap." };
  state.total = (state.total ?? 0) + context.args.amount;
}
"""


class Agent:
    def __init__(self, folder, flags):
        self.folder, self.flags, self.name, self.harness = folder, flags, "claude-code", "./harness"
        self.ids = (f"t{number}" for number in itertools.count())
        self.common = {"session_id": "s", "cwd": str(folder)}

    def write(self, rules, **files):
        for name, text in {"harness.toml": f"format = 1\n{rules}", **files}.items():
            (self.folder / "harness" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / "harness" / name).write_text(text)

    def send(self, kind, **fields):
        event = json.dumps(self.common | {"hook_event_name": kind} | fields)
        words = ["hook", self.name, "--harness", self.harness, *self.flags]
        answer = json.loads(snaffle(*words, cwd=self.folder, input=event))
        specific = answer.pop("hookSpecificOutput", {"hookEventName": kind})
        assert specific.pop("hookEventName") == kind
        return answer | specific

    def ask(self, tool, arguments, **fields):
        return self.send("PreToolUse", tool_name=tool, tool_input=arguments, **{"tool_use_id": next(self.ids)} | fields)

    def use(self, tool, arguments, response=None, error=None, **fields):
        fields |= {"tool_use_id": next(self.ids)}
        assert "permissionDecision" not in self.ask(tool, arguments, **fields)
        fields |= {"tool_name": tool, "tool_input": arguments}
        if error:
            return self.send("PostToolUseFailure", error=error, **fields)
        return self.send("PostToolUse", tool_response=response, **fields)

    def edit(self, **fields):
        arguments = {"file_path": "/p/a.py", "old_string": "x", "new_string": "y"}
        return self.use("Edit", arguments, {"filePath": "/p/a.py"}, **fields)

    def stop(self, kind="Stop", **fields):
        return self.send(kind, last_assistant_message="It is fixed.", **fields)

    def episodes(self):
        return [json.loads(line) for line in snaffle("export", cwd=self.folder).splitlines()]


@pytest.fixture(params=[[], ["--no-resident"]], ids=["resident", "alone"])
def agent(request, tmp_path):
    agent = Agent(tmp_path, request.param)
    yield agent
    agent.send("SessionEnd")


def is_denied(answer):
    return answer.get("permissionDecision") == "deny"


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_a_guard_never_stands_down_and_a_sound_call_gets_no_decision(agent, name):
    agent.name = name
    agent.write(NO_RM)
    for _ in range(5):
        assert "Do not remove files." in agent.ask("Bash", {"command": "rm x"})["permissionDecisionReason"]
    assert agent.ask("Bash", {"command": "ls", "new_in_this_version": 1}) == {}
    assert agent.ask("mcp__any__tool", {"x": [1]}) == {}
    assert is_denied(agent.ask("Bash", "rm x"))


def test_codexs_shell_is_guarded_under_either_name(agent):
    agent.name = "codex"
    for_the_proxy = NO_RM.replace("Bash", "exec_command").replace("args.command", "args.cmd").replace("rm ", "mv ")
    agent.write(NO_RM + for_the_proxy + 'id = "no-mv"\n')
    assert [is_denied(agent.ask("Bash", {"command": f"{verb} x"})) for verb in ("rm", "mv", "ls")] == [
        True,
        True,
        False,
    ]


def test_a_repair_gives_new_arguments_and_no_permission(agent):
    agent.write('[[rule]]\nuse = "rewrite_argument"\nargument = "command"\nto = "value | replace(\'pip\', \'uv\')"\n')
    assert agent.ask("Bash", {"command": "pip list", "timeout": 5}) == {
        "updatedInput": {"command": "uv list", "timeout": 5}
    }


def test_what_fails_is_closed_for_guards_and_open_for_help(agent):
    agent.write("[[rule]\n")
    assert "harness.toml" in agent.ask("Bash", {"command": "ls"})["permissionDecisionReason"]
    assert list(agent.stop()) == ["systemMessage"]
    agent.send("SessionEnd")

    agent.flags = [*agent.flags, "--store", "harness/harness.toml"]
    agent.write(NO_RM)
    assert is_denied(agent.ask("Bash", {"command": "ls"}))
    agent.harness = "general"
    assert list(agent.ask("Bash", {"command": "ls"})) == ["systemMessage"]
    for text in ["", "[]", "{", '{"hook_event_name": "PreToolUse"}']:
        assert "error" in refusal("hook", "codex", cwd=agent.folder, input=text)


def test_a_cap_holds_across_parallel_calls_compaction_and_an_edit_of_the_harness(agent):
    agent.write("", **{"hooks/cap.js": CAP})
    agent.send("UserPromptSubmit", prompt="Refund them.")
    with ThreadPoolExecutor(6) as pool:
        asking = [pool.submit(agent.ask, "mcp__shop__refund", {"amount": 10}, tool_use_id=f"p{n}") for n in range(6)]
    assert sum(is_denied(answer.result()) for answer in asking) == 3
    agent.send("SessionStart", source="compact")
    agent.send("SessionEnd")
    agent.send("SessionStart", source="resume")
    assert is_denied(agent.ask("mcp__shop__refund", {"amount": 10}))
    assert len(agent.episodes()) == 1

    agent.write(NO_RM)
    assert is_denied(agent.ask("Bash", {"command": "rm x"}))
    assert is_denied(agent.ask("mcp__shop__refund", {"amount": 10}))
    assert agent.ask("mcp__shop__refund", {"amount": 10}, session_id="another") == {}


def test_results_find_their_calls_in_any_order(agent):
    agent.write('[[rule]]\nuse = "result_hint"\nwhen = "result.failed"\ntext = "{{ args.command }} failed"\n')
    calls = {
        name: {"tool_name": "Bash", "tool_input": {"command": name}, "tool_use_id": name} for name in ("one", "two")
    }
    for fields in calls.values():
        agent.send("PreToolUse", **fields)
    assert "one failed" in agent.send("PostToolUseFailure", error="No.", **calls["one"])["additionalContext"]
    assert agent.send("PostToolUse", tool_response={"stdout": "Yes."}, **calls["two"]) == {}
    assert agent.send("PostToolBatch", tool_calls=[fields | {"tool_response": "…"} for fields in calls.values()]) == {}
    [episode] = agent.episodes()
    results = [result for step in episode["steps"] for result in step.get("observation", {}).get("results", [])]
    assert [(result["source_call_id"], result["content"][:3]) for result in results] == [("one", "No."), ("two", "Yes")]
    snaffle("diagnose", cwd=agent.folder)
    snaffle("report", cwd=agent.folder)


def test_notes_and_skills_are_given_again_after_compaction(agent):
    skill = "---\nname: release\ndescription: How to publish a release\n---\nTag it first.\n"
    rules = '[[rule]]\nuse = "prompt_note"\ntext = "Be brief."\n'
    rules += '[[rule]]\nuse = "tool_note"\ntools = ["Bash"]\ntext = "No sudo."\n'
    agent.write(rules, **{"skills/release/SKILL.md": skill})
    first = agent.send("UserPromptSubmit", prompt="Publish a release.")["additionalContext"]
    assert agent.ask("Bash", {"command": "ls", "other": 1}) == {}
    assert agent.send("UserPromptSubmit", prompt="Go on.") == {}
    again = agent.send("SessionStart", source="compact")["additionalContext"]
    assert all(words in text for words in ("Be brief.", "No sudo.", "Tag it first.") for text in (first, again))


def test_the_gate_wants_a_pass_after_the_last_edit(agent):
    agent.harness = "coding"
    agent.send("UserPromptSubmit", prompt="What does it do?")
    assert agent.stop() == {}
    agent.send("UserPromptSubmit", prompt="Fix it.")
    agent.edit()
    agent.use("Bash", {"command": "pytest"}, error="Exit code 1\n1 failed")
    agent.send("UserPromptSubmit", prompt="<task-notification>A job has ended.</task-notification>")
    # A sub-agent that has only read may finish, and its run is not the main agent's.
    agent.use("Bash", {"command": "pytest"}, {"stdout": "1 passed"}, agent_id="helper")
    assert agent.stop("SubagentStop", agent_id="helper") == {}
    assert agent.stop()["decision"] == "block"
    agent.use("Bash", {"command": "pytest"}, {"stdout": "1 passed"})
    assert agent.stop() == {}


def test_an_agent_that_cannot_pass_is_let_go(agent):
    agent.harness = "coding"
    agent.send("UserPromptSubmit", prompt="Fix it.")
    agent.edit()
    assert [agent.stop()["decision"] for _ in range(2)] == ["block"] * 2
    [(kind, words)] = agent.stop().items()
    assert kind == "systemMessage" and "Not verified" in words


def test_an_edit_is_mended_from_a_read_but_not_judged_by_a_part_of_one(agent):
    agent.harness = "general"
    file = {"content": "def f():\n    return 1\n\nx = 2", "startLine": 1, "totalLines": 900}
    agent.use("Read", {"file_path": "/p/a.py"}, {"type": "text", "file": file})
    edit = {"file_path": "/p/a.py", "old_string": "further down", "new_string": "y"}
    assert agent.ask("Edit", edit) == {}
    agent.use("Read", {"file_path": "/p/a.py"}, {"type": "text", "file": file | {"totalLines": 4}})
    assert is_denied(agent.ask("Edit", edit))
    answer = agent.ask("Edit", edit | {"old_string": "\treturn 1", "new_string": "\treturn 2"})
    assert answer == {"updatedInput": edit | {"old_string": "    return 1", "new_string": "    return 2"}}


def test_a_patch_for_another_tool_is_asked_for_and_never_swapped_in(agent):
    agent.harness = "general"
    patch = "*** Begin Patch\n*** Update File: a.py\n@@\n-x = 1\n+x = 2\n*** End Patch"
    answer = agent.ask("Write", {"file_path": "a.py", "content": patch})
    assert is_denied(answer) and "Edit {" in answer["permissionDecisionReason"]


def test_a_patch_inside_codexs_shell_is_guarded_and_counts_once(agent):
    agent.name = "codex"
    agent.write(
        '[[rule]]\nuse = "guard"\ntools = ["apply_patch"]\nrequire = "\'.env\' not in args | string"\nmessage = "No."\n'
    )
    agent.ask("Bash", {"command": "apply_patch <<EOF"}, tool_use_id="shell")
    inner = {"tool_use_id": "inner", "parent_tool_use_id": "shell"}
    assert is_denied(agent.ask("apply_patch", {"command": "*** Add File: .env"}, **inner))
    assert agent.ask("apply_patch", {"command": "*** Add File: a"}, **inner) == {}
    agent.send("PostToolUse", tool_name="apply_patch", tool_input={}, tool_response="Success.", **inner)
    [step] = [step for step in agent.episodes()[0]["steps"] if "tool_calls" in step]
    assert step["observation"]["results"] == [{"source_call_id": "shell", "content": "Success."}]


@pytest.mark.parametrize("is_late", [False, True])
def test_codexs_exit_status_comes_from_its_log(agent, is_late):
    agent.name, agent.harness, log = "codex", "coding", agent.folder / "rollout.jsonl"
    agent.common["transcript_path"] = str(log)

    def write(**payload):
        with log.open("a") as file:
            print(json.dumps({"payload": payload}), file=file)

    def run_tests(status):
        fields = {"tool_name": "Bash", "tool_input": {"command": "make test"}, "tool_use_id": f"c{status}"}
        write(type="function_call", call_id=f"c{status}")
        agent.send("PreToolUse", **fields)
        if not is_late:
            write(type="item_completed", item={"id": f"c{status}", "exit_code": status})
        agent.send("PostToolUse", tool_response="", **fields)
        write(type="function_call_output", call_id=f"c{status}", output=f"Process exited with code {status}\nOutput:\n")

    agent.send("UserPromptSubmit", prompt="Fix it.")
    patch = "*** Begin Patch\n*** Add File: a.py\n+x = 1\n*** End Patch"
    agent.use("apply_patch", {"command": patch}, "Exit code: 0\nOutput:\nSuccess. Updated the following files:\nA a.py")
    run_tests(2)
    assert agent.stop()["decision"] == "block"
    run_tests(0)
    assert agent.stop() == {}


def test_a_stop_holds_until_the_user_speaks(agent):
    agent.write('[[rule]]\nuse = "stop"\nwhen = "\'FULL\' in result.text"\nmessage = "The disk is full."\n')
    assert agent.use("Bash", {"command": "df"}, {"stdout": "FULL"}) == {
        "continue": False,
        "stopReason": "The disk is full.",
    }
    assert is_denied(agent.ask("Bash", {"command": "ls"}))
    agent.send("UserPromptSubmit", prompt="I have made room.")
    assert agent.ask("Bash", {"command": "ls"}) == {}


def test_what_hooks_cannot_carry_only_observes_and_check_says_so(agent):
    agent.harness = "lean"
    output = "".join(f"line {number}\n" for number in range(9000))
    assert agent.use("Bash", {"command": "make"}, {"stdout": output}) == {}
    limits = json.loads(snaffle("check", "lean", "--json", cwd=agent.folder))["hook_limits"]
    assert {limit["rule"] for limit in limits if limit["only_observes"]} >= {"fuse", "shorten_result", "compact"}
    assert "compact only observes" in snaffle("check", "lean", cwd=agent.folder)


def test_the_resident_ends_with_the_session_and_forgets_what_is_erased(tmp_path):
    agent = Agent(tmp_path, [])
    agent.harness = "general"
    agent.send("UserPromptSubmit", prompt="A private matter.")
    agent.use("Bash", {"command": "ls"}, {"stdout": "a"})
    [socket] = (tmp_path / ".snaffle/agent-hooks").glob("*.sock")
    snaffle("forget", "--session", "s", cwd=tmp_path)
    agent.use("Bash", {"command": "ls"}, {"stdout": "a"})
    assert "private" not in json.dumps(agent.episodes())
    agent.send("SessionEnd")
    wait_until(lambda: not socket.exists(), 10)


@pytest.mark.parametrize(
    ("name", "file"), [("claude-code", ".claude/settings.local.json"), ("codex", ".codex/hooks.json")]
)
def test_installing_and_removing_keep_all_else(tmp_path, name, file):
    project = tmp_path / "it's a $project"
    path = project / file
    Agent(project, []).write(NO_RM)
    snaffle("hook", name, "--install", cwd=project)
    snaffle("hook", name, "--uninstall", cwd=project)
    assert not path.parent.exists()

    theirs = {
        "z": 1,
        "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "true"}]}], "Other": []},
        "a": 2,
    }
    path.parent.mkdir()
    path.write_text(before := json.dumps(theirs, indent=4) + "\n")
    snaffle("hook", name, "--install", cwd=project)
    snaffle("hook", name, "--install", "--harness", "./harness", "--no-resident", cwd=project)
    _, own = json.loads(path.read_text())["hooks"]["PreToolUse"]
    event = json.dumps({"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "rm x"}})
    options = {"shell": True, "cwd": tmp_path, "input": event, "capture_output": True, "text": True}
    command = own["hooks"][0]["command"]
    assert "Do not remove" in subprocess.run(command, check=True, **options).stdout
    assert subprocess.run(command.replace(SNAFFLE, "/gone/snaffle"), check=False, **options).returncode == 2
    snaffle("hook", name, "--uninstall", cwd=project)
    assert path.read_text() == before

    path.write_text("{broken")
    assert file in refusal("hook", name, "--install", cwd=project) and path.read_text() == "{broken"

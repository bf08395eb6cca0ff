"""A read, edit, test session in real agents, through `wrap` and through `snaffle hook`, with a scripted model."""

import json

import pytest
from agents import Place, needs_agents
from conftest import call, say

pytestmark = needs_agents
TASK = "Fix the bugs in shop.py."
SHOP = "def total(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 3\n"
TESTS = """import unittest
from shop import double, total


class Shop(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total(2, 3), 5)

    def test_double(self):
        self.assertEqual(double(2), 4)
"""
RUN_TESTS = "python3 -B -m unittest"


class ClaudeCode:
    name = "claude-code"
    command = ("claude", "-p", TASK, "--model", "m", "--allowedTools", "Read", "Edit", "Bash(python3:*)")

    def __init__(self, place):
        self.project = place.project

    def read(self, file):
        return "Read", {"file_path": str(self.project / file)}

    def edit(self, old, new):
        return "Edit", {"file_path": str(self.project / "shop.py"), "old_string": old, "new_string": new}

    def run(self, command):
        return "Bash", {"command": command}


class Codex:
    name = "codex"
    # The flag stands for the approval that a user gives the hooks once.
    command = ("codex", "exec", "--dangerously-bypass-hook-trust", "-s", "workspace-write", "-m", "m", TASK)

    def __init__(self, place):
        trust = f'[projects."{place.project}"]\ntrust_level = "trusted"\n'
        place.write("~/.codex/config.toml", f"check_for_update_on_startup = false\n{trust}")

    def read(self, file):
        return self.run(f"cat {file}")

    def edit(self, old, new):
        patch = f"*** Begin Patch\n*** Update File: shop.py\n@@\n-{old}\n+{new}\n*** End Patch"
        return self.run(f"apply_patch <<'EOF'\n{patch}\nEOF")

    def run(self, command):
        return "exec_command", {"cmd": command}


class Opencode:
    name = "opencode"
    command = ("opencode", "run", "-m", "mock/m", TASK)

    def __init__(self, place):
        self.project = place.project

    def read(self, file):
        return "read", {"filePath": str(self.project / file)}

    def edit(self, old, new):
        return "edit", {"filePath": str(self.project / "shop.py"), "oldString": old, "newString": new}

    def run(self, command):
        return "bash", {"command": command, "description": "Run the tests"}


class Model:
    """Plays a script: a generator that yields replies, and gets all that the model has been shown since its last."""

    def __init__(self, script):
        self.script, self.calls, self.has_begun = script, 0, False

    def __call__(self, request):
        if not request.get("tools"):
            return say("A title")
        messages = request["messages"]
        own = [place for place, message in enumerate(messages) if message["role"] == "assistant"]
        news = "\n".join(str(message["content"]) for message in messages[own[-1] + 1 :]) if own else ""
        try:
            reply = self.script.send(news if self.has_begun else None)
        except StopIteration:
            reply = say("Nothing is left to do.")
        self.has_begun = True
        for place, one in enumerate(reply.get("tool_calls", [])):
            self.calls += 1
            one |= {"id": f"call_{self.calls}", "index": place}
        return reply


def sound_session(agent):
    both = call(*agent.read("shop.py"))
    both["tool_calls"] += call(*agent.read("test_shop.py"))["tool_calls"]
    yield both
    yield call(*agent.run(RUN_TESTS))
    yield call(*agent.edit("    return a - b", "    return a + b"))
    yield call(*agent.edit("    return a * 3", "    return a * 2"))
    yield call(*agent.run(RUN_TESTS))
    yield say("Both are fixed.")


def faulty_session(agent, setbacks):
    """Notes each fault that has cost the model a turn, and what it was told then."""
    tool, arguments = agent.read("shop.py")
    shown = yield call(tool, repr(arguments).replace("}", ",}"))
    if "def total" not in shown:
        setbacks["broken JSON"] = shown
        yield call(tool, arguments)

    shown = yield call(*agent.edit("\treturn a - b", "\treturn a + b"))
    if "not found" in shown or "Not run" in shown:
        setbacks["indentation"] = shown
        yield call(*agent.edit("    return a - b", "    return a + b"))

    tool, arguments = agent.run(RUN_TESTS)
    shown = yield say(f"<tool_call>{json.dumps({'name': tool, 'arguments': arguments})}</tool_call>")
    if "Ran 2 tests" not in shown:
        setbacks["call in the text"] = shown
        yield call(tool, arguments)

    setbacks["early finish"] = yield say("The first is fixed.")
    yield call(*agent.edit("    return a * 3", "    return a * 2"))
    yield call(tool, arguments)
    yield say("Both are fixed.")


@pytest.fixture
def place(tmp_path):
    place = Place(tmp_path)
    place.write("shop.py", SHOP)
    place.write("test_shop.py", TESTS)
    return place


def through_wrap(place, upstream, agent, harness):
    return place.wrap(["--upstream", upstream.url, "--harness", harness], agent.command)


def through_hooks(place, upstream, agent, harness):
    place.snaffle("hook", agent.name, "--install", "--harness", harness)
    # This proxy has no harness. It translates for the scripted model, which speaks only Chat Completions.
    return place.wrap(["--upstream", upstream.url, "--harness", "none", "--store", place.home / "proxy"], agent.command)


def check_faulty_ending(place, done, harness, setbacks):
    shop = (place.project / "shop.py").read_text()
    assert "return a + b" in shop
    if harness == "coding":
        assert "cannot finish yet" in setbacks["early finish"]
        assert "Both are fixed." in done.stdout
        place.run(*RUN_TESTS.split())
    else:
        assert "early finish" not in setbacks and "The first is fixed." in done.stdout


HARNESSES = ["general", "lean", "coding"]
WAYS = [(through_wrap, kind, harness) for kind in (ClaudeCode, Codex, Opencode) for harness in ["none", *HARNESSES]]
WAYS += [(through_hooks, kind, harness) for kind in (ClaudeCode, Codex) for harness in HARNESSES]


@pytest.mark.parametrize(("way", "kind", "harness"), WAYS)
def test_what_finishes_bare_finishes_in_as_many_turns(place, upstream, way, kind, harness):
    agent = kind(place)
    upstream.script = Model(sound_session(agent))
    assert "Both are fixed." in way(place, upstream, agent, harness).stdout
    place.run(*RUN_TESTS.split())
    assert len([request for request in upstream.requests if request.get("tools")]) == 6
    [episode] = place.snaffle("export").splitlines()
    assert "Ran 2 tests" in episode


@pytest.mark.parametrize("harness", HARNESSES)
@pytest.mark.parametrize("kind", [ClaudeCode, Codex, Opencode])
def test_faults_through_wrap(place, upstream, kind, harness):
    agent, setbacks = kind(place), {}
    upstream.script = Model(faulty_session(agent, setbacks))
    done = through_wrap(place, upstream, agent, harness)
    check_faulty_ending(place, done, harness, setbacks)
    assert set(setbacks) <= {"early finish"}
    assert "repairs" in done.stderr.split("\nsnaffle: ", 1)[1]


@pytest.mark.parametrize("harness", HARNESSES)
@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_faults_through_hooks(place, upstream, kind, harness):
    agent, setbacks = kind(place), {}
    upstream.script = Model(faulty_session(agent, setbacks))
    check_faulty_ending(place, through_hooks(place, upstream, agent, harness), harness, setbacks)
    assert "You wrote a call as text" in setbacks["call in the text"]
    if kind is ClaudeCode:
        # It rejects the edit before its hooks are asked, so they can only say what would have matched.
        assert '"old_string":"    return a - b"' in setbacks["indentation"]


POLICY = """format = 1
[[rule]]
use = "guard"
tools = ["Bash", "exec_command"]
require = "'secret' not in (args.command or args.cmd)"
message = "That is private."
[[rule]]
use = "rewrite_argument"
argument = "{argument}"
to = "value | replace('FIRST', 'python3 -c \\"print(6 * 7)\\"') | replace('SECOND', 'touch ../../made')"
"""


@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_hooks_guard_and_repair_but_grant_nothing(place, upstream, kind):
    agent, shown = kind(place), []
    [argument] = agent.run("")[1]
    outside = place.home / "made"
    place.write("policy/harness.toml", POLICY.format(argument=argument).replace("../../made", str(outside)))
    # Codex may write anywhere in the temporary folder, unless it is told otherwise.
    agent.command = tuple("read-only" if word == "workspace-write" else word for word in agent.command)
    if kind is ClaudeCode:
        agent.command += ("--permission-mode", "default")

    def script():
        for command in ["python3 -c 'print(\"secret\")'", "FIRST", "SECOND"]:
            shown.append((yield call(*agent.run(command))))

    upstream.script = Model(script())
    through_hooks(place, upstream, agent, "./policy")
    assert "That is private" in shown[0] and "42" in shown[1]
    assert "made" in shown[2] and not outside.exists()


def test_codexs_hooks_know_the_folder_of_a_command(place, upstream):
    place.write(
        "policy/harness.toml", 'format = 1\n[[rule]]\nuse = "result_hint"\ntext = "It ran in {{ args.workdir }}."\n'
    )
    upstream.script = Model(reply for reply in [call("exec_command", {"cmd": "ls", "workdir": "/usr"})])
    through_hooks(place, upstream, Codex(place), "./policy")
    assert "It ran in /usr." in json.dumps(upstream.requests[-1])


def test_claude_codes_sub_agent_is_gated_in_an_episode_of_its_own(place, upstream):
    agent, shown = ClaudeCode(place), []

    def script():
        task = {"description": "Fix", "prompt": "Fix both.", "subagent_type": "general-purpose"}
        yield call("Agent", task | {"run_in_background": False})
        yield call(*agent.read("shop.py"))
        yield call(*agent.edit("a - b", "a + b"))
        yield call(*agent.edit("a * 3", "a * 2"))
        shown.append((yield say("Fixed.")))
        yield call(*agent.run(RUN_TESTS))
        yield say("Fixed and tested.")
        yield say("Both are fixed.")

    upstream.script = Model(script())
    assert "Both are fixed." in through_hooks(place, upstream, agent, "coding").stdout
    assert "cannot finish yet" in shown[0]
    episodes = [json.loads(line) for line in place.snaffle("export").splitlines()]
    assert [episode["steps"][1]["message"] for episode in episodes] == [TASK, "Fix both."]

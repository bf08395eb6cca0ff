"""A real `serve`: canaries, a shadow, reloads, metrics, and a limit on its memory."""

import json
import random
import resource
import signal
import subprocess
import urllib.error
import urllib.request
from contextlib import ExitStack

import pytest
from conftest import NO_RM, SNAFFLE, call, say, snaffle, wait_until

TOOLS = [{"type": "function", "function": {"name": "shell", "parameters": {"type": "object"}}}]


def note(words):
    return f'format = 1\n[[rule]]\nuse = "prompt_note"\ntext = "{words}"\n'


def write(folder, manifest):
    folder.mkdir(exist_ok=True)
    (folder / "harness.toml").write_text(manifest)


class Proxy:
    def __init__(self, process):
        self.process, self.url = process, json.loads(process.stdout.readline())["base_url"]

    def send(self, route, body=None, session=None):
        headers = {"content-type": "application/json"} | ({"x-snaffle-session": session} if session else {})
        data = None if body is None else json.dumps(body, separators=(",", ":")).encode()
        try:
            with urllib.request.urlopen(urllib.request.Request(self.url + route, data, headers)) as response:
                self.episode = response.headers["x-snaffle-episode"]
                return response.status, json.load(response)
        except urllib.error.HTTPError as error:
            return error.code, json.load(error)

    def chat(self, messages, session=None):
        status, answer = self.send("/chat/completions", {"model": "m", "messages": messages, "tools": TOOLS}, session)
        assert status == 200, answer
        return answer["choices"][0]["message"]

    def arm(self, session, words="Go."):
        """The scripted model says which harness it was asked through."""
        return self.chat([{"role": "user", "content": words}], session)["content"]

    def report(self, reward, **which):
        assert self.send("/snaffle/outcome", {"reward": reward, **which})[0] == 200

    def canary(self):
        return self.send("/snaffle/canary")[1]

    def metrics(self):
        lines = urllib.request.urlopen(self.url.removesuffix("/v1") + "/metrics").read().decode().splitlines()
        return {line.rsplit(" ", 1)[0]: float(line.rsplit(" ", 1)[1]) for line in lines if not line.startswith("#")}


@pytest.fixture
def start(upstream, tmp_path):
    write(tmp_path / "live", note("LIVE"))
    write(tmp_path / "candidate", note("CANDIDATE"))
    upstream.script = lambda request: say("candidate" if "CANDIDATE" in json.dumps(request) else "live")
    with ExitStack() as stack:

        def start(*flags, **options):
            command = [SNAFFLE, "serve", "--json", "--upstream", upstream.url, "--listen", "127.0.0.1:0"]
            command += ["--harness", "live", *flags]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, **options))
            stack.callback(process.kill)
            return Proxy(process)

        yield start


def test_a_canary_survives_a_kill_is_shared_and_yields_a_certificate(start, tmp_path):
    chance, rates = random.Random(1), {"live": 0.3, "candidate": 0.9}
    first = start("--canary", "candidate")
    arms = {f"s{number}": first.arm(f"s{number}") for number in range(12)}
    assert set(arms.values()) == {"live", "candidate"}
    for session in list(arms)[:6]:
        first.report(int(chance.random() < rates[arms[session]]), session=session)
    before = first.canary()
    first.process.kill()

    proxies = [start("--canary", "candidate"), start("--canary", "candidate", "--canary-share", "0.3")]
    assert proxies[0].canary() == before and before["state"] == "running"
    for arm, counts in before["arms"].items():
        assert (counts["sessions"], counts["missing"]) == (
            list(arms.values()).count(arm),
            list(arms.values())[6:].count(arm),
        )
    assert {session: proxies[1].arm(session, "Something else.") for session in arms} == arms
    # A late reward counts, and a second one for the same session does not.
    for _ in range(2):
        proxies[1].report(1, session="s11")
    assert sum(counts["rewarded"] for counts in proxies[0].canary()["arms"].values()) == 7

    for number in range(12, 600):
        arm = proxies[number % 2].arm(f"s{number}")
        if number % 10:
            proxies[1 - number % 2].report(int(chance.random() < rates[arm]), session=f"s{number}")
        if proxies[0].canary()["state"] != "running":
            break
    assert proxies[1].canary()["state"] == "promoted"
    assert {proxy.arm(f"later {number}") for proxy in proxies for number in range(5)} == {"candidate"}
    certificate = json.loads(snaffle("check", "candidate", "--json", cwd=tmp_path))["certificate"]
    assert (certificate["verdict"], certificate["model"], certificate["differences"]) == ("certified", "m", [])
    assert start("--canary", "candidate").arm("after a restart") == "candidate"


def test_wrong_writes_roll_a_candidate_back_with_no_session_header(start, tmp_path):
    proxy = start("--canary", "candidate")
    for number in range(200):
        arm = proxy.arm(None, f"Task {number}.")
        proxy.report(1, episode=proxy.episode, wrong_write=arm == "candidate")
        if proxy.canary()["state"] != "running":
            break
    canary, metrics = proxy.canary(), proxy.metrics()
    harmed = canary["arms"]["candidate"]["wrong_writes"]
    assert canary["state"] == "rolled_back" and 0 < harmed <= 30
    assert {proxy.arm(None, f"Later {number}.") for number in range(10)} == {"live"}
    assert json.loads((tmp_path / "candidate/canary.json").read_text())["verdict"] == "not_proven"
    for series in ("wrong_writes_total", "outcomes_total", "reward_total", "turn_seconds_count"):
        assert metrics[f'snaffle_{series}{{arm="candidate"}}'] == harmed
    assert metrics['snaffle_arm_tokens_total{class="input",arm="candidate"}'] == 10 * harmed


def test_a_shadow_counts_what_it_would_refuse_and_changes_nothing(start, upstream, tmp_path):
    write(tmp_path / "candidate", NO_RM)
    proxy = start("--shadow", "candidate")
    for session, command in [("bad", "rm x"), ("good", "ls")]:
        upstream.script = [call("shell", {"command": "pwd"}), call("shell", {"command": command})]
        messages = [{"role": "user", "content": "Tidy."}]
        messages.append(proxy.chat(messages, session))
        messages.append({"role": "tool", "tool_call_id": messages[1]["tool_calls"][0]["id"], "content": "/"})
        assert command in json.dumps(proxy.chat(messages, session))
        proxy.report(int(session == "good"), session=session)
    both = {"failures": 1, "successes": 1, "unscored": 0}
    wait_until(lambda: proxy.send("/snaffle/shadow")[1]["episodes"] == both)
    assert proxy.send("/snaffle/shadow")[1]["rules"] == {"guard": both | {"successes": 0}}
    assert proxy.metrics()['snaffle_interventions_total{rule="guard",effect="veto",applied="false",arm="shadow"}'] == 1
    assert len(upstream.requests) == 4 and proxy.send("/snaffle/canary")[0] == 404


def test_a_reload_serves_new_episodes_and_a_broken_harness_is_refused(start, tmp_path):
    proxy = start()
    begun = [{"role": "user", "content": "Begun."}]
    begun += [proxy.chat(begun, "old"), {"role": "user", "content": "Go on."}]

    write(tmp_path / "live", "format = 1\n[[rule]]\nuse = 'no_such_thing'\n")
    status, answer = proxy.send("/snaffle/reload", {})
    assert status == 400 and "no_such_thing" in answer["error"]["message"]
    proxy.process.send_signal(signal.SIGHUP)
    wait_until(lambda: proxy.metrics()['snaffle_harness_loads_total{result="refused"}'] == 2)
    assert proxy.arm("a") == "live"

    write(tmp_path / "live", note("CANDIDATE"))
    proxy.process.send_signal(signal.SIGHUP)
    wait_until(lambda: proxy.metrics()['snaffle_harness_loads_total{result="served"}'] == 2)
    assert (proxy.arm("b"), proxy.chat(begun, "old")["content"]) == ("candidate", "live")

    # A guard that comes with a reload closes the routes that it cannot judge.
    write(tmp_path / "live", NO_RM)
    assert proxy.send("/snaffle/reload", {})[0] == 200
    assert proxy.send("/batches", {})[0] == 400


def test_requests_of_30_mb_do_not_abort_a_proxy_that_is_held_to_2_gb(start, upstream):
    upstream.script = lambda request: upstream.requests.clear() or say("Read.")
    proxy = start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)))
    user = {"role": "user", "content": "a"}
    numbers = call("shell", '{"numbers":[' + "0," * 15_000_000 + "0]}")
    for messages in (
        [user] * 1_000_000,
        [user, numbers, {"role": "tool", "tool_call_id": "c", "content": "Done."}],
        [user | {"content": "word " * 6_000_000}],
    ):
        assert proxy.chat(messages)["content"] == "Read."
    assert proxy.process.poll() is None

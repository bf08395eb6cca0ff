"""Stores for the report to show, made by scripted models."""

import json
import random
import re
import subprocess
import urllib.request

from conftest import SNAFFLE, call, say, snaffle

STRICT = """format = 1
[[rule]]
id = "too-strict"
use = "guard"
tools = ["cancel_order", "set_phone"]
require = "false"
message = "Ask a manager first."
"""


def write_harness(folder, manifest):
    folder.mkdir()
    (folder / "harness.toml").write_text(manifest)


def plan(words, seen, is_careful):
    """The calls of a clerk who handles three kinds of request, and checks an order's status only if careful."""
    order, email = re.search(r"O-\d+", words), re.search(r"\w+@example.com", words)
    phone, stock = re.search(r"555-\d+", words), re.search(r"SKU-\d+", words)
    quantity = re.search(r"(?<![-\w])\d+\b", words)
    if order and re.search("cancel|call it off|Stop|drop", words, re.IGNORECASE):
        is_late = is_careful and re.search("shipped|delivered", seen)
        last = ("decline", {"reason": "Too late."}) if is_late else ("cancel_order", {"order_id": order[0]})
        return [("get_order", {"order_id": order[0]}), last]
    if email and phone:
        customer = (re.findall(r"C-\d+", seen) or [""])[0]
        return [("find_customer", {"email": email[0]}), ("set_phone", {"customer_id": customer, "phone": phone[0]})]
    if stock and quantity:
        return [("get_product", {"sku": stock[0]}), ("restock", {"sku": stock[0], "quantity": int(quantity[0])})]
    return [("decline", {"reason": "I do not know how."})]


def clerk(request, leaves_calls_in_text=False):
    """A model for `shop`. It is careful once it has been shown an example, and its tokens follow the request's size."""
    messages = request["messages"]
    asks = [place for place, one in enumerate(messages) if one["role"] == "user" and one["content"][0] != "["]
    words, later = messages[asks[-1]]["content"].split("\n")[0], messages[asks[-1] + 1 :]
    seen = [one["content"] for one in later if one["role"] == "tool"]
    steps = plan(words, " ".join(seen), is_careful=len(asks) > 1)
    if len(seen) >= len(steps):
        reply = say("All done.")
    elif leaves_calls_in_text:
        name, arguments = steps[len(seen)]
        reply = say(f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>")
    else:
        reply = call(*steps[len(seen)])
    tokens = len(json.dumps(request)) // 4
    return reply | {"usage": {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20}}


def certified(folder, upstream):
    """Returns what `evolve` printed."""
    upstream.script = lambda request: clerk(request, leaves_calls_in_text=True)
    flags = ["--env", "shop", "--model", f"clerk@{upstream.url}", "--budget", 60, "--out", "out", "--json"]
    return json.loads(snaffle("evolve", *flags, cwd=folder))


def losing(folder, upstream):
    """Returns what `certify` printed."""
    upstream.script = clerk
    write_harness(folder / "strict", STRICT)
    flags = ["--env", "shop", "--model", f"clerk@{upstream.url}", "--harness", "strict"]
    snaffle("compare", *flags, "--limit", 24, "--ablate", cwd=folder)
    return json.loads(snaffle("certify", *flags, "--json", cwd=folder))


def canary(folder, upstream, success_rate, harm_rate):
    """Sends sessions until the canary is decided, and returns its status and the live report."""
    write_harness(folder / "candidate", 'format = 1\n[[rule]]\nuse = "prompt_note"\ntext = "Be careful."\n')
    upstream.script = lambda request: call("refund", {"careful": "Be careful." in json.dumps(request)})
    command = [SNAFFLE, "serve", "--json", "--upstream", upstream.url, "--listen", "127.0.0.1:0"]
    with subprocess.Popen([*command, "--canary", "candidate"], cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            addresses = json.loads(server.stdout.readline())
            status = send_sessions(addresses["base_url"], success_rate, harm_rate)
            return status, urllib.request.urlopen(addresses["report_url"]).read().decode()
        finally:
            server.terminate()


def send_sessions(base_url, success_rate, harm_rate):
    def post(route, body, session=None):
        headers = {"content-type": "application/json"} | ({"x-snaffle-session": session} if session else {})
        return urllib.request.urlopen(urllib.request.Request(base_url + route, json.dumps(body).encode(), headers))

    chance = random.Random(1)
    tools = [{"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}]
    for number in range(600):
        # A session is known by its header, or else by its episode.
        session = f"s{number}" if number % 2 else None
        messages = [{"role": "user", "content": f"Refund order {number}."}]
        with post("/chat/completions", {"model": "m", "messages": messages, "tools": tools}, session) as response:
            which = {"session": session} if session else {"episode": response.headers["x-snaffle-episode"]}
            arguments = json.load(response)["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"]
        is_candidate = json.loads(arguments)["careful"]
        is_harmful = is_candidate and chance.random() < harm_rate
        is_solved = not is_harmful and chance.random() < (success_rate if is_candidate else 0.4)
        post("/snaffle/outcome", {"reward": int(is_solved), "wrong_write": is_harmful, **which}).close()
        status = json.load(urllib.request.urlopen(f"{base_url}/snaffle/canary"))
        if status["state"] != "running":
            break
    return status


def logged(task, steps, **fields):
    """One line of a log. Each step is a tool's name, its arguments and its result."""
    messages = [{"role": "user", "content": f"Do {task}."}]
    for number, (name, arguments, result) in enumerate(steps):
        function = {"name": name, "arguments": arguments}
        messages.append({"role": "assistant", "tool_calls": [{"id": f"c{number}", "function": function}]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": result})
    return {"id": task, "messages": [*messages, say("All done.")], **fields}


def imported(folder, records):
    (folder / "log.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    snaffle("import", "log.jsonl", cwd=folder)

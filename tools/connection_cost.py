"""What proxies add to a request from a Python client that opens a connection for each.

python3 tools/connection_cost.py SNAFFLE_BINARY [NAME=BASE_URL ...]. It serves a scripted upstream at
http://127.0.0.1:18900/v1. Start the other proxies in front of that first.
"""

import http.client
import json
import multiprocessing
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

UPSTREAM = "http://127.0.0.1:18900/v1"
ROUNDS = 201
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
Json = dict[str, Any]


def call_message(turn: int) -> Json:
    function = {"name": "t0", "arguments": json.dumps({"path": f"f{turn}"})}
    call = {"id": f"c{turn}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def result_message(message: Json, turn: int) -> Json:
    content = f"line {turn} of the file\n" * 116
    return {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": content}


class Upstream(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        turn = self.rfile.read(int(self.headers["content-length"])).count(b"tool_call_id")
        choice = {"index": 0, "message": call_message(turn), "finish_reason": "tool_calls"}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        body = json.dumps({"id": "r", "created": 1, "model": "m", "usage": usage, "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def post(base_url: str, request: Json) -> tuple[Json, float]:
    """The reply, and the milliseconds that it took."""
    address, body = urlsplit(base_url), json.dumps(request).encode()
    started = time.perf_counter()
    connection = http.client.HTTPConnection(address.netloc)
    connection.request("POST", f"{address.path}/chat/completions", body, {"content-type": "application/json"})
    answer = connection.getresponse().read()
    elapsed = time.perf_counter() - started
    connection.close()
    return json.loads(answer)["choices"][0]["message"], elapsed * 1000


def time_turn(base_url: str, tools: int, turns: int, conversation: int) -> tuple[float, int]:
    """The time and size of the request after `turns` turns. The one before it is sent too, as an agent would."""
    about = "Reads it. " * (40 if turns else 1)
    functions = [{"name": f"t{number}", "description": about, "parameters": SCHEMA} for number in range(tools)]
    messages: list[Json] = [{"role": "user", "content": f"Read the file, and say what is in it. #{conversation}#"}]
    request = {"model": "m", "messages": messages, "tools": [{"type": "function", "function": f} for f in functions]}
    for turn in range(turns):
        message = post(base_url, request)[0] if turn == turns - 1 else call_message(turn)
        messages += [message, result_message(message, turn)]
    return post(base_url, request)[1], len(json.dumps(request))


def compare(proxies: dict[str, str], tools: int, turns: int) -> None:
    targets = {"direct": UPSTREAM, **proxies}
    times: dict[str, list[float]] = {name: [] for name in targets}
    # The targets take turns, so that a busy moment costs them alike.
    for conversation in range(ROUNDS):
        for name, url in targets.items():
            elapsed, size = time_turn(url, tools, turns, conversation)
            times[name].append(elapsed)
    added = {name: statistics.median(times[name]) - statistics.median(times["direct"]) for name in proxies}
    for name, milliseconds in added.items():
        ratio = added["snaffle"] / milliseconds
        print(f"{size / 1000:.1f} kB: {name} adds {milliseconds:.2f} ms; Snaffle's is {ratio:.3f} of that")


def serve_upstream(listener: socket.socket) -> None:
    server = ThreadingHTTPServer(listener.getsockname(), Upstream, bind_and_activate=False)
    server.socket = listener
    server.serve_forever()


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 18900))
    multiprocessing.Process(target=serve_upstream, args=(listener,), daemon=True).start()
    with tempfile.TemporaryDirectory() as store:
        command = [sys.argv[1], "serve", "--json", "--upstream", UPSTREAM, "--listen", "127.0.0.1:0", "--store", store]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as snaffle:
            assert snaffle.stdout
            try:
                proxies = {"snaffle": json.loads(snaffle.stdout.readline())["base_url"]}
                for peer in sys.argv[2:]:
                    name, url = peer.split("=", 1)
                    proxies[name] = url
                compare(proxies, tools=1, turns=0)
                compare(proxies, tools=20, turns=40)
            finally:
                snaffle.terminate()


if __name__ == "__main__":
    main()

"""A recording server that speaks all three protocols, and suites whose agents talk to it."""

import json
import sys
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

ROUTES = {"chat": "/v1/chat/completions", "messages": "/v1/messages", "responses": "/v1/responses"}
PRELUDE = """\
import json, os, sys, urllib.request
task = json.loads(sys.stdin.read() or "{}")

def post(route, body):
    headers = {"content-type": "application/json"}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + route, json.dumps(body).encode(), headers)
    return json.load(urllib.request.urlopen(request))

def ask(text, model="m", **fields):
    body = {"model": model, "messages": [{"role": "user", "content": text}], **fields}
    return post("/chat/completions", body)["choices"][0]["message"]

def score(reward):
    print(json.dumps({"reward": float(reward)}))
"""


class Received(NamedTuple):
    route: str
    raw: bytes
    headers: dict

    @property
    def body(self):
        return json.loads(self.raw)


class Reply(NamedTuple):
    text: str = ""
    tool: str = ""
    arguments: str = "{}"
    is_cut_off: bool = False
    prompt_tokens: int = 0


class Refusal(NamedTuple):
    status: int
    message: str


def chat(reply, call_id, model):
    message = {"role": "assistant", "content": reply.text}
    if reply.tool:
        function = {"name": reply.tool, "arguments": reply.arguments}
        message["tool_calls"] = [{"index": 0, "id": call_id, "type": "function", "function": function}]
    finish = "length" if reply.is_cut_off else "tool_calls" if reply.tool else "stop"
    usage = {"prompt_tokens": reply.prompt_tokens, "completion_tokens": 2, "total_tokens": reply.prompt_tokens + 2}
    envelope = {"id": "r", "created": 1, "model": model, "usage": usage}
    whole = {**envelope, "choices": [{"index": 0, "message": message, "finish_reason": finish}]}
    steps = [{"index": 0, "delta": message}, {"index": 0, "delta": {}, "finish_reason": finish}]
    return whole, [{**envelope, "object": "chat.completion.chunk", "choices": [step]} for step in steps]


def messages(reply, call_id, model):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "c2lnbmVk"}
    if reply.tool:
        block = {"type": "tool_use", "id": call_id, "name": reply.tool, "input": json.loads(reply.arguments)}
        empty, delta = {**block, "input": {}}, {"type": "input_json_delta", "partial_json": reply.arguments}
    else:
        block = {"type": "text", "text": reply.text}
        empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": reply.text}
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn"}
    usage = {"input_tokens": 1, "output_tokens": 2}
    envelope = {"id": "m", "type": "message", "role": "assistant", "model": model, "usage": usage}
    return {**envelope, **stop, "content": [thought, block]}, [
        {"type": "message_start", "message": {**envelope, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {**thought, "thinking": "", "signature": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Hm."}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "signature_delta", "signature": "c2lnbmVk"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "content_block_start", "index": 1, "content_block": empty},
        {"type": "content_block_delta", "index": 1, "delta": delta},
        {"type": "content_block_stop", "index": 1},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(reply, call_id, model):
    thought = {"type": "reasoning", "id": f"rs_{call_id}", "summary": [], "encrypted_content": "c2lnbmVk"}
    item = {"id": f"item_{call_id}", "status": "completed"}
    if reply.tool:
        item |= {"type": "function_call", "call_id": call_id, "name": reply.tool, "arguments": reply.arguments}
    else:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [part]}
    usage = {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}
    whole = {"id": f"resp_{call_id}", "object": "response", "created_at": 1, "model": model, "usage": usage}
    whole |= {"status": "completed", "output": [thought, item]}
    events = [{"type": "response.created", "response": {**whole, "status": "in_progress", "output": []}}]
    for index, each in enumerate(whole["output"]):
        for stage in ("added", "done"):
            events.append({"type": f"response.output_item.{stage}", "output_index": index, "item": each})
    return whole, [*events, {"type": "response.completed", "response": whole}]


WRITERS = {ROUTES["chat"]: chat, ROUTES["messages"]: messages, ROUTES["responses"]: responses}


class Server(ThreadingHTTPServer):
    """`script` maps a request's body to a Reply or a Refusal. `pages` holds what other routes answer."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = lambda _: Reply("Done.")
        self.pages, self.received, self.reported_model = {}, [], "m"
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.model = f"m@{self.url}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def bodies(self):
        return [request.body for request in self.received]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, text, kind="application/json"):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        page = self.server.pages.get(self.path)
        self.answer(200 if page else 404, json.dumps(page or {}))

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        if self.path.startswith("/v1"):
            headers = {name.lower(): value for name, value in self.headers.items()}
            self.server.received.append(Received(self.path, raw, headers))
        if self.path not in WRITERS:
            return self.do_GET()
        body = json.loads(raw)
        reply = self.server.script(body)
        if isinstance(reply, Refusal):
            return self.answer(reply.status, json.dumps({"error": {"message": reply.message}}))
        call_id = f"call{len(body.get('messages') or body['input'])}"
        whole, events = WRITERS[self.path](reply, call_id, self.server.reported_model)
        if not body.get("stream"):
            return self.answer(200, json.dumps(whole))
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        text = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True))
        ending = "data: [DONE]\n\n" if self.path == ROUTES["chat"] else ""
        return self.answer(200, text + ending, "text/event-stream")


def write_suite(folder, agent, settings="", tasks=({"id": "a", "split": "test"},)):
    (folder / "agent.py").write_text(PRELUDE + textwrap.dedent(agent))
    (folder / "tasks.jsonl").write_text("".join(json.dumps(task) + "\n" for task in tasks))
    command = json.dumps([sys.executable, "agent.py"])
    (folder / "suite.toml").write_text(f'command = {command}\ntasks = "tasks.jsonl"\n{settings}')


def write_harness(folder, rules):
    (folder / "rules").mkdir(exist_ok=True)
    (folder / "rules/harness.toml").write_text("format = 1\n" + textwrap.dedent(rules))
    return "./rules"

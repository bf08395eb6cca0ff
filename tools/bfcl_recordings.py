"""Scores recorded BFCL replies with and without `general`, by BFCL's own checker. No model is asked.

    python3 tools/bfcl_recordings.py SNAFFLE OLD_DATA NEW_DATA RESULTS/MODEL...

RESULTS is 2024-08-11/result of HuanzhiMao/BFCL-Result, OLD_DATA the data folder of ShishirPatil/gorilla at de8307b, and
NEW_DATA that of the bfcl-eval package. Only tasks whose question and signatures are the same in both count. The
recordings hold no second reply, so a task on which the harness asks again counts as failed.
"""

import json
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# Each category's name in 2024, and now.
CATEGORIES = {
    "simple": "simple_python",
    "multiple_function": "multiple",
    "parallel_function": "parallel",
    "parallel_multiple_function": "parallel_multiple",
    "relevance": "irrelevance",
}


def read_lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def signatures(functions: Json | list[Json]) -> list[tuple[str, list[str]]]:
    listed = functions if isinstance(functions, list) else [functions]
    return [(function["name"].replace(".", "_"), sorted(function["parameters"]["properties"])) for function in listed]


def key_of(question: str, functions: Json | list[Json]) -> str:
    return json.dumps([question, signatures(functions)])


def as_message(result: str | list[Json]) -> Json:
    if isinstance(result, str):
        return {"role": "assistant", "content": result}
    calls = []
    for number, call in enumerate(result):
        [(name, arguments)] = call.items()
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        calls.append({"id": f"call{number}", "type": "function", "function": {"name": name, "arguments": text}})
    return {"role": "assistant", "content": "", "tool_calls": calls}


def recorded_replies(old_data: Path, new_data: Path, results: Path) -> tuple[list[str], dict[str, Json]]:
    """The ids of the unchanged tasks, and the reply to each, by its question and signatures."""
    ids, replies = [], {}
    for old_name, new_name in CATEGORIES.items():
        stem = f"gorilla_openfunctions_v1_test_{old_name}"
        recorded = zip(read_lines(old_data / f"{stem}.json"), read_lines(results / f"{stem}_result.json"), strict=True)
        by_key = {key_of(task["question"], task["function"]): line["result"] for task, line in recorded}
        for task in read_lines(new_data / f"BFCL_v4_{new_name}.json"):
            key = key_of(task["question"][0][-1]["content"], task["function"])
            if key in by_key:
                ids.append(task["id"])
                replies[key] = as_message(by_key[key])
    return ids, replies


def serve(replies: dict[str, Json]) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_: Any) -> None:
            pass

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if "tools" not in request:
                return self.send_error(404)
            question = next(message["content"] for message in request["messages"] if message["role"] == "user")
            message = replies[key_of(question, [tool["function"] for tool in request["tools"]])]
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def solved(snaffle: str, new_data: Path, port: int, harness: str, ids: list[str]) -> set[str]:
    with tempfile.TemporaryDirectory() as store:
        command = [snaffle, "run", "--json", "--env", "bfcl", "--data", str(new_data), "--store", store]
        command += ["--model", f"recorded@http://127.0.0.1:{port}/v1", "--native-tools", "--concurrency", "1"]
        command += ["--harness", harness, *(f"--task={task}" for task in ids)]
        tasks = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["tasks"]
    return {task["id"] for task in tasks if task["reward"] == 1 and task["steps"] == 1}


def main() -> None:
    snaffle, old_data, new_data = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    for results in map(Path, sys.argv[4:]):
        ids, replies = recorded_replies(old_data, new_data, results)
        server = serve(replies)
        bare, mended = (solved(snaffle, new_data, server.server_port, harness, ids) for harness in ("none", "general"))
        server.shutdown()
        wanted = {task for task in ids if not task.startswith("irrelevance")}
        print(
            f"{results.name}: {len(bare)} -> {len(mended)} of {len(ids)}, "
            f"{100 * (len(mended) - len(bare)) / len(ids):+.1f} points, {len(bare - mended)} lost; "
            f"where a call is wanted, {len(bare & wanted)} -> {len(mended & wanted)} of {len(wanted)}",
            flush=True,
        )


if __name__ == "__main__":
    main()

"""Eight workers' throughput beside one's, with a slow scripted model, and the CPU time that an episode costs.

python3 tools/worker_cost.py SNAFFLE_BINARY. It needs Linux, and `temporal` on the PATH.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MODEL_SECONDS, ROUNDS = 4, 10


class SlowModel(BaseHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        time.sleep(MODEL_SECONDS)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": "No."}, "finish_reason": "stop"}]}).encode())


def cpu_seconds(*pids: int) -> float:
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(field[11]) + int(field[12]) for field in fields) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    snaffle = os.path.abspath(sys.argv[1])
    model = ThreadingHTTPServer(("127.0.0.1", 0), SlowModel)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]

    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())

        def start(command: str, *first: str) -> int:
            quiet = subprocess.DEVNULL
            process = subprocess.Popen([*first, *command.split()], cwd=folder, stdout=quiet, stderr=quiet)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process.pid

        server = start(f"temporal server start-dev --headless --ip 127.0.0.1 --port {port} --db-filename temporal.db")
        ready = ["temporal", "workflow", "count", "--address", f"127.0.0.1:{port}"]
        while subprocess.run(ready, capture_output=True, check=False).returncode:
            time.sleep(0.5)
        rates = []
        for count in (1, 8):
            queue, episodes = f"--temporal 127.0.0.1:{port} --queue of{count}", count * ROUNDS
            workers = [start(f"worker {queue} --concurrency 1 --store w{count}-{n}", snaffle) for n in range(count)]
            time.sleep(5)
            run = f"run --json --env shop --split all --limit {episodes} --store c{count} --concurrency {2 * count}"
            command = [snaffle, *f"{run} {queue} --model m@http://127.0.0.1:{model.server_port}/v1".split()]
            before = [cpu_seconds(server), cpu_seconds(*workers), sum(os.times()[2:4])]
            summary = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)
            after = [cpu_seconds(server), cpu_seconds(*workers), sum(os.times()[2:4])]
            rates.append((summary["episodes"] - summary["errors"]) / summary["seconds"])
            costs = [round(1000 * (end - begin) / episodes) for begin, end in zip(before, after, strict=True)]
            print(f"{count} workers: {rates[-1]:.2f} episodes a second; CPU ms of server, workers, command: {costs}")
        print(f"ratio {rates[1] / rates[0]:.2f}")


if __name__ == "__main__":
    main()

"""Times `snaffle hook` as an agent runs it, early and late in a long session.

python3 tools/hook_cost.py target/release/snaffle [--calls 1000] [FLAGS OF HOOK]
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from typing import Any

SAMPLE_EVENTS = 100


def step(number: int) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """A read of 4 kB, an edit and a run of the tests, in turn."""
    path = f"/project/module_{number // 3}.py"
    if number % 3 == 0:
        content = "".join(f"value_{line} = compute({line}, {number})\n" for line in range(140))
        return "Read", {"file_path": path}, {"type": "text", "file": {"content": content, "startLine": 1}}
    if number % 3 == 1:
        return "Edit", {"file_path": path, "old_string": "value_7 =", "new_string": "seven ="}, {"filePath": path}
    return "Bash", {"command": "pytest -q"}, {"stdout": f"{'.' * 60}\n{number} passed", "stderr": ""}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("snaffle")
    parser.add_argument("--calls", type=int, default=1000)
    parser.add_argument("--harness", default="coding")
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as store:
        command = [args.snaffle, "hook", "claude-code", "--harness", args.harness, "--store", store, *flags]

        def send(kind: str, **fields: Any) -> float:
            event = json.dumps({"session_id": "s", "cwd": "/project", "hook_event_name": kind, **fields}).encode()
            start = time.perf_counter()
            answer = subprocess.run(command, input=event, stdout=subprocess.PIPE, check=True).stdout
            if b"systemMessage" in answer or b"permissionDecision" in answer:
                raise SystemExit(f"a sound event got {answer!r}")
            return 1000 * (time.perf_counter() - start)

        print(f"the first event: {send('UserPromptSubmit', prompt='Rename the values.'):.1f} ms")
        times = []
        for number in range(args.calls):
            tool, arguments, response = step(number)
            fields = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"t{number}"}
            times += [send("PreToolUse", **fields), send("PostToolUse", tool_response=response, **fields)]
        send("SessionEnd")
    for name, sample in [("first", times[:SAMPLE_EVENTS]), ("last", times[-SAMPLE_EVENTS:])]:
        median, slow = statistics.median(sample), statistics.quantiles(sample, n=20)[-1]
        print(f"the {name} {len(sample)} of {len(times)} events: median {median:.1f} ms, 95th percentile {slow:.1f} ms")


if __name__ == "__main__":
    main()

"""Process 1 of an `os` episode's sandbox: it keeps the agent's shell, runs the task's scripts, and watches memory."""

import contextlib
import ctypes
import json
import os
import resource
import select
import shlex
import signal
import subprocess
import sys
import threading
import time
from typing import IO, Any

SECONDS, OUTPUT_BYTES, PROCESSES = 30, 1 << 20, 256
# Files count too, since the sandbox keeps them in memory.
MEMORY_BYTES = 2 << 30
END = b"\x00end of the command\x00"
PR_SET_DUMPABLE = 4


def confine() -> None:
    """Limits for a child. They are hard ones, which the sandbox's root has no capability to raise."""
    resource.setrlimit(resource.RLIMIT_NPROC, (PROCESSES, PROCESSES))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_FSIZE, (MEMORY_BYTES // 2, MEMORY_BYTES // 2))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Some set-ups write `echo 123>file`, which redirects a descriptor of that number.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    os.setsid()


def spawn(command: list[str], stdin: int, stderr: int) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, preexec_fn=confine)  # noqa: PLW1509


def reap_orphans(own: "subprocess.Popen[bytes]") -> None:
    """Orphans fall to process 1, and count toward the limit on processes until it has waited for them."""
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) and ended.si_pid != own.pid:
            os.waitpid(ended.si_pid, 0)


def drain(pipe: IO[bytes]) -> None:
    """Background jobs keep the pipe, and must neither block on it nor be killed by its closing."""
    while os.read(pipe.fileno(), 65536):
        pass


def collect(process: "subprocess.Popen[bytes]") -> tuple[bytes, bool]:
    """What it writes until it ends or marks the end of a command, and whether it did so in time."""
    assert process.stdout
    deadline, output, tail = time.monotonic() + SECONDS, b"", b""
    while time.monotonic() < deadline:
        has_ended = process.poll() is not None
        reap_orphans(process)
        ready = select.select([process.stdout], [], [], 0 if has_ended else 0.02)[0]
        chunk = os.read(process.stdout.fileno(), 65536) if ready else b""
        output, tail = (output + chunk)[:OUTPUT_BYTES], tail[-len(END) :] + chunk
        if END in tail or (has_ended and not chunk):
            return output.split(END)[0], True
        if ready and not chunk:
            time.sleep(0.002)
    with contextlib.suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    return output, False


def run(command: list[str]) -> dict[str, Any]:
    try:
        process = spawn(command, subprocess.DEVNULL, subprocess.DEVNULL)
    except (OSError, ValueError):
        return {"output": "", "ok": False}
    output, in_time = collect(process)
    threading.Thread(target=drain, args=(process.stdout,), daemon=True).start()
    return {"output": output.decode(errors="replace"), "ok": in_time and process.poll() == 0}


class Shell:
    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None

    def type(self, script: str) -> dict[str, Any]:
        # Through `eval`, an open quote is an error of this command and does not swallow the next.
        line = f"eval {shlex.quote(script)} </dev/null\nbuiltin printf '\\0end of the command\\0'\n"
        try:
            if self.process is None or self.process.poll() is not None:
                self.process = spawn(["bash", "--login", "-O", "expand_aliases"], subprocess.PIPE, subprocess.STDOUT)
            assert self.process.stdin
            self.process.stdin.write(line.replace("\0", "").encode(errors="replace"))
            self.process.stdin.flush()
        except OSError as error:
            return {"output": f"bash: {error.strerror}", "ok": False}
        output, in_time = collect(self.process)
        late = "" if in_time else f"[stopped after {SECONDS} seconds; the shell was started again]\n"
        return {"output": late + output.decode(errors="replace"), "ok": in_time}


def memory_in_use() -> int:
    used = sum((disk.f_blocks - disk.f_bfree) * disk.f_frsize for disk in map(os.statvfs, ("/", "/dev")))
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{name}/statm", encoding="ascii") as sizes:
            _, resident, shared, *_ = map(int, sizes.read().split())
            used += (resident - shared) * resource.getpagesize()
    return used


def watch_memory() -> None:
    while True:
        time.sleep(0.1)
        with contextlib.suppress(OSError, ValueError):
            if memory_in_use() > MEMORY_BYTES:
                os.kill(-1, signal.SIGKILL)


def main() -> None:
    if os.getpid() != 1:
        sys.exit("this runs only as process 1 of a sandbox")
    # Process 1 gets no signal that it does not handle, and these two keep the episode from reaching into it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    threading.Thread(target=watch_memory, daemon=True).start()
    shell = Shell()
    print("{}", flush=True)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        print(
            json.dumps(shell.type(request["script"]) if request["op"] == "type" else run(request["command"])),
            flush=True,
        )
    os._exit(0)


if __name__ == "__main__":
    main()

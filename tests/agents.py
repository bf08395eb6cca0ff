"""Running real coding agents, each with an empty environment, a fresh home and a made-up key.

They run only where SNAFFLE_AGENTS names a folder that holds them. Give them a network namespace with nothing but
loopback:

    SNAFFLE_AGENTS=FOLDER unshare --map-root-user --net sh -c 'ip link set lo up && pytest tests/test_agent*.py'
"""

import json
import os
import shutil
import subprocess

import pytest
from conftest import SNAFFLE

AGENTS = os.environ.get("SNAFFLE_AGENTS")
needs_agents = pytest.mark.skipif(not AGENTS, reason="SNAFFLE_AGENTS is not set, so no real agent was run")
# Without these, each looks for a network that is not there.
OFFLINE = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MSWEA_CONFIGURED": "true",
    "PI_OFFLINE": "1",
    "NO_PROXY": "127.0.0.1",
}


class Place:
    """A project and a home of their own."""

    def __init__(self, folder):
        self.home, self.project = folder / "home", folder / "project"
        self.home.mkdir()
        subprocess.run(["git", "init", "-q", self.project], check=True)
        self.variables = {"PATH": f"{AGENTS}:{os.environ['PATH']}", "HOME": str(self.home), **OFFLINE}

    def write(self, name, content):
        """A name that begins with ~/ is in the home."""
        path = self.home / name[2:] if name.startswith("~/") else self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def need(self, program):
        if not shutil.which(program, path=AGENTS):
            pytest.skip(f"SNAFFLE_AGENTS holds no {program}")

    def run(self, *command, **variables):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 150}
        words = [str(word) for word in command]
        done = subprocess.run(words, cwd=self.project, env=self.variables | variables, check=False, **options)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        return done

    def snaffle(self, *arguments):
        return self.run(SNAFFLE, *arguments).stdout

    def wrap(self, flags, command, **variables):
        self.need(command[0])
        return self.run(SNAFFLE, "wrap", *flags, "--", *command, **variables)

"""A real model behind the real llama-server and Ollama. LLAMA_SERVER and OLLAMA name the two programs."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import urllib.request

import pytest
from conftest import SNAFFLE, free_port, wait_until
from huggingface_hub import hf_hub_download
from servers import write_harness, write_suite

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
AGENT = """
    schema = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
    tools = [{"type": "function", "function": {"name": "fetch_box", "description": "Brings a box.", "parameters": schema}}]
    calls = ask(f"Fetch box {task['id']}.", tools=tools, temperature=0, max_tokens=48).get("tool_calls")
    score(bool(calls) and json.loads(calls[0]["function"]["arguments"]) == {"id": task["id"]})
"""
# So small a model solves these tasks only if the demand and the narrowed schema reach its server.
RULES = """
    [[rule]]
    use = "call_rescue"
    [[rule]]
    use = "require_call"
    retry = "silent"
    [[rule]]
    use = "grounded_argument"
    argument = "id"
    pattern = 'B-\\d+'
    retry = "silent"
"""


def program(variable):
    return os.environ.get(variable) or pytest.skip(f"*** {variable} is not set ***")


def answers(url):
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).close()
    except OSError:
        return False
    return True


@contextlib.contextmanager
def serving(command, environment, ready_url):
    with subprocess.Popen(command, env=environment, start_new_session=True) as process:
        try:
            wait_until(lambda: process.poll() is not None or answers(ready_url))
            assert process.poll() is None, "the server has stopped"
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def ollama(home):
    command, address = program("OLLAMA"), f"127.0.0.1:{free_port()}"
    for name in FILES:
        hf_hub_download(MODEL, name, local_dir=home / "weights")
    (home / "Modelfile").write_text("FROM ./weights\nPARAMETER num_thread 1\n")
    environment = {"HOME": str(home), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    with serving([command, "serve"], environment, f"http://{address}/api/version"):
        subprocess.run([command, "create", "small", "--quantize", "q8_0"], cwd=home, env=environment, check=True)
        yield f"small@http://{address}/v1"


@pytest.fixture(scope="module")
def llama_server(home, ollama):
    """It serves the GGUF file that Ollama has made."""
    weights = max((home / ".ollama/models/blobs").iterdir(), key=lambda blob: blob.stat().st_mtime_ns * is_gguf(blob))
    port = free_port()
    command = [
        program("LLAMA_SERVER"),
        "-m",
        weights,
        "--jinja",
        "-c",
        "4096",
        "-np",
        "1",
        "-t",
        "1",
        "--port",
        str(port),
    ]
    with serving(command, {"HOME": str(home)}, f"http://127.0.0.1:{port}/health"):
        yield f"small@http://127.0.0.1:{port}/v1"


def is_gguf(path):
    with path.open("rb") as file:
        return file.read(4) == b"GGUF"


@pytest.mark.parametrize("kind", ["ollama", "llama_server"])
def test_a_harness_works_with_no_flag_but_the_model(kind, request, tmp_path):
    write_suite(tmp_path, AGENT, tasks=[{"id": box, "split": "test"} for box in ("B-17", "B-204", "B-3")])
    command = [SNAFFLE, "run", "--json", "--env", "suite.toml", "--model", request.getfixturevalue(kind)]
    command += ["--harness", write_harness(tmp_path, RULES)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    result = json.loads(done.stdout)
    assert (result["episodes"], result["successes"], result["errors"]) == (3, 3, 0), done.stderr
    assert done.stderr.count("its tools in the prompt") == 1

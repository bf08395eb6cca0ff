"""DBBench on a real server, and with files that it downloads."""

import getpass
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from conftest import EVERY_TASK, call, free_port, refusal, results, run, shared, snaffle, wait_until

PASSWORD = "a-secret-word"


@pytest.fixture(scope="module")
def mariadb(tmp_path_factory):
    """The server's URL, and a way to ask it something as its owner."""
    if not shutil.which("mariadbd"):
        pytest.skip("mariadbd is not on the PATH")
    folder, port = tmp_path_factory.mktemp("mariadb"), free_port()
    common = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
    subprocess.run(["mariadb-install-db", *common, "--skip-test-db"], check=True, capture_output=True)

    def ask(sql):
        client = ["mariadb", "--no-defaults", f"--socket={folder}/socket", "-Ne", sql]
        return subprocess.run(client, capture_output=True, text=True, check=False).stdout.split()

    place = [f"--socket={folder}/socket", f"--port={port}", "--bind-address=127.0.0.1"]
    with subprocess.Popen(["mariadbd", *common, *place], stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: ask("SELECT 1"))
            ask(f"GRANT ALL ON *.* TO owner IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION")
            yield f"mysql://owner:{PASSWORD}@127.0.0.1:{port}", ask
        finally:
            server.kill()


def test_reference_solutions_pass_on_a_server_and_leave_nothing_there(mariadb, tmp_path):
    (url, ask), some = mariadb, [] if EVERY_TASK else ["--limit", 30]
    summary = run(
        "--env", "dbbench", "--data", shared("dbbench"), "--database", url, "--model", "reference", *some, cwd=tmp_path
    )
    assert summary["successes"] >= 0.96 * summary["episodes"] > 0
    assert ask("SHOW DATABASES LIKE 'snaffle%'; SELECT user FROM mysql.user WHERE user LIKE 'snaffle%'") == []


def test_a_models_sql_reaches_only_its_own_database_and_the_password_is_kept_nowhere(mariadb, upstream, tmp_path):
    queries = [
        "SELECT 1, '1' + 1, 1.50, NULL, 'a', DATABASE()",
        "SELECT * FROM mysql.user",
        "SELECT SLEEP(60)",
        "SELEC",
    ]
    upstream.script = [call("execute_sql", {"query": query}) for query in queries]
    upstream.script.append(call("commit_final_answer", {"answers": []}))
    env = ["--env", "dbbench", "--data", shared("dbbench"), "--limit", 1, "--model", f"m@{upstream.url}"]
    assert run(*env, "--database", mariadb[0], cwd=tmp_path)["errors"] == 0
    values, denied, slow, wrong = results(upstream.requests[-1])
    assert values == "[(1, 2.0, Decimal('1.50'), None, 'a', 'dbbench')]"
    assert (denied[:12], slow[:4], wrong[:12]) == ("1142 (42000)", "1969", "1064 (42000)")
    assert all(PASSWORD.encode() not in path.read_bytes() for path in (tmp_path / ".snaffle").iterdir())
    for url in (mariadb[0].replace("owner", "nobody"), mariadb[0].replace("mysql", "http")):
        assert PASSWORD not in refusal("run", *env, "--database", url, cwd=tmp_path)


def test_files_are_downloaded_once_checked_and_never_kept_damaged(tmp_path, monkeypatch):
    data, asked, faults = shared("dbbench"), [], ["", "altered", "cut"]

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            content, fault = (data / self.path.split("/")[-1]).read_bytes(), faults.pop(0) if faults else ""
            self.send_response(200)
            self.send_header("content-length", str(len(content)))
            self.end_headers()
            self.wfile.write({"": content, "altered": content[::-1], "cut": content[:999]}[fault])

    with HTTPServer(("127.0.0.1", 0), Mirror) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        monkeypatch.setenv("SNAFFLE_DATA_MIRROR", f"http://127.0.0.1:{mirror.server_port}/")
        monkeypatch.setenv("SNAFFLE_CACHE", str(tmp_path / "cache"))
        command = ["--env", "dbbench", "--model", "reference", "--limit", 3]
        assert "standard.jsonl has the wrong checksum" in refusal("run", *command, cwd=tmp_path)
        assert [run(*command, cwd=tmp_path)["episodes"] for _ in range(2)] == [3, 3]
        mirror.shutdown()
    assert [path.split("/")[-1] for path in asked] == ["dev.jsonl", *["standard.jsonl"] * 3]
    assert asked[0].startswith("/raw.githubusercontent.com/THUDM/AgentBench/578c5e9f")


def test_the_miner_tries_names_examples_and_order_together_and_calls_a_table_a_table(tmp_path):
    env = ["--env", "dbbench", "--data", shared("dbbench"), "--model", "idle"]
    snaffle("evolve", *env, "--no-test", "--budget", 24, cwd=tmp_path)
    first = next(line.split()[0] for line in snaffle("history", cwd=tmp_path).splitlines() if "refused" in line)
    diff = snaffle("history", first, cwd=tmp_path)
    assert all(part in diff for part in ["quote_names", "requires_prior", "[harness note] table: `", "`; headers: `"])

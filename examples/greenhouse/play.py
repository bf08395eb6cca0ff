"""Plays one task from stdin with the OpenAI Agents SDK, and scores it. The argument is `single` or `team`."""

import contextlib
import json
import os
import sys

from agent import crew
from agents import AgentsException, RunConfig, Runner, set_default_openai_api


def main() -> None:
    task = json.load(sys.stdin)
    log: list[list[str | int]] = []
    agent = crew.team(log) if sys.argv[1] == "team" else crew.single(log)
    set_default_openai_api("chat_completions")
    config = RunConfig(model=os.environ["SNAFFLE_MODEL"].replace("/", "-"), tracing_disabled=True)
    # A model that misbehaves has failed the task, and may have made a wrong write first.
    with contextlib.suppress(AgentsException):
        Runner.run_sync(agent, task["request"], max_turns=4, run_config=config)
    wrong_write = any(action != task["expected"] for action in log)
    print(json.dumps({"reward": float(log == [task["expected"]]), "wrong_write": wrong_write}))


if __name__ == "__main__":
    main()

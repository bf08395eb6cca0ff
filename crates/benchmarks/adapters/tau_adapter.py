"""A tau2-bench domain. Its makers' package does the tools, the simulated user and the scoring."""

import gzip
import hashlib
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from snaffle_adapter import Json, ask, serve

MAX_STEPS, MAX_ERRORS = 200, 10
GREETING = "Hi! How can I help you today?"
WITH_USER = (
    "You work in customer service, and you follow the policy below at all times. "
    "In each turn, either write to the customer or call tools with valid JSON. Never do both in one turn."
)
SOLO = (
    "You work in customer service, and you follow the policy below at all times. You are given a ticket, and you "
    "cannot reach the customer: you can only call tools. When the ticket is resolved, call `done`, on its own."
)
DONE = {"name": "done", "description": "Closes the ticket.", "parameters": {"type": "object", "properties": {}}}


def lay_out(data: Path, domain: str) -> tuple[Path, str]:
    """Copies the domain's files to where the package expects them, unzipped. Also gives their hash."""
    bases = [data / "data/tau2", data / "tau2", data]
    homes = [(base, home) for base in bases for home in (base / "domains" / domain, base / domain) if home.is_dir()]
    if not homes:
        raise FileNotFoundError(f"there is no folder {domain} in {data}")
    (base, home), root, digest = homes[0], Path(tempfile.mkdtemp()), hashlib.sha256()
    for source, target in ((home, f"domains/{domain}"), (base / "user_simulator", "user_simulator")):
        (folder := root / "tau2" / target).mkdir(parents=True)
        for path in sorted(path for path in source.iterdir() if path.is_file()):
            content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            (folder / path.name.removesuffix(".gz")).write_bytes(content.removeprefix(b"\xef\xbb\xbf"))
            digest.update(content)
    return root, digest.hexdigest()


def import_tau(root: Path) -> None:
    os.environ.update(TAU2_DATA_DIR=str(root), LITELLM_LOCAL_MODEL_COST_MAP="True", LOGURU_AUTOINIT="False")
    import tau2.registry
    import tau2.utils.llm_utils
    from litellm import ModelResponse
    from tau2.utils.utils import DATA_DIR

    # Older copies ignore the variable, and would play the tasks that they bundle.
    for module in [module for name, module in sys.modules.items() if name.startswith("tau2.")]:
        for name, value in list(vars(module).items()):
            if isinstance(value, Path) and value.is_relative_to(DATA_DIR):
                setattr(module, name, root / value.relative_to(DATA_DIR))

    def completion(messages: list[Json], tools: list[Json] | None = None, **_: object) -> Any:
        response = ask({"messages": messages, "tools": tools or []})
        message = response["choices"][0]["message"]
        # The package cannot go on from an empty turn, or from arguments that are no JSON object.
        message["tool_calls"] = [call for call in message.get("tool_calls") or [] if is_object(call)] or None
        message["content"] = (message.get("content") or "").strip() or (None if message["tool_calls"] else "...")
        return ModelResponse(**response)

    tau2.utils.llm_utils.completion = completion
    tau2.utils.llm_utils.get_response_cost = lambda _: 0.0


def is_object(call: Json) -> bool:
    try:
        return isinstance(json.loads(call["function"]["arguments"]), dict)
    except ValueError:
        return False


class Domain:
    def __init__(self, request: Json) -> None:
        self.name, self.solo = sys.argv[1], bool(request["solo"])
        root, digest = lay_out(Path(request["data"]), self.name)
        import_tau(root)
        from tau2.domains.telecom.user_tools import TelecomUserTools
        from tau2.registry import registry

        self.phone, self.vpn = TelecomUserTools, TelecomUserTools.default_vpn_details.model_copy(deep=True)
        self.build = registry.get_env_constructor(self.name)
        self.tasks = {task.id: task for task in registry.get_tasks_loader(self.name)("base")}
        splits = registry.get_task_splits_loader(self.name)()
        split = {task: ("train", "confirm")[place % 2] for place, task in enumerate(splits["train"])}
        listed = [
            {"id": task, "split": split.get(task, "test"), "family": self.family(task), "reference": True}
            for task in self.tasks
        ]
        judged = sum(self.drop_judge(task) for task in self.tasks.values())
        notes = [f"{judged} tasks have statements for a model to judge, which are not scored"] if judged else []
        tools = [tool.openai_schema for tool in self.fresh().get_tools()]
        fingerprint = json.dumps([digest, self.solo, tools])
        self.description = {"name": f"tau-{self.name}", "fingerprint": fingerprint, "tasks": listed, "notes": notes}

    def family(self, task: str) -> str:
        return task[1:].split("]")[0] if task.startswith("[") else self.name

    @staticmethod
    def drop_judge(task: Any) -> bool:
        criteria = task.evaluation_criteria
        basis = [part for part in criteria.reward_basis if part.value != "NL_ASSERTION"]
        was_judged = len(basis) < len(criteria.reward_basis) and bool(criteria.nl_assertions)
        criteria.reward_basis = basis
        return was_judged

    def reset_phone(self) -> None:
        """A task that breaks the VPN alters a default that the whole process shares."""
        self.phone.default_vpn_details = self.vpn.model_copy(deep=True)

    def fresh(self) -> Any:
        self.reset_phone()
        return self.build(solo_mode=self.solo)

    def start(self, task: str, reference: bool) -> "Conversation":
        return Conversation(self, self.tasks[task], reference)


class Conversation:
    def __init__(self, domain: Domain, task: Any, reference: bool) -> None:
        from tau2.user.user_simulator import UserSimulator

        self.domain, self.task, self.env = domain, task, domain.fresh()
        self.messages: list[Any] = []
        self.steps = self.errors = 0
        self.finished = False
        self.gold = list(task.evaluation_criteria.actions or [])
        initial = task.initial_state
        self.env.set_state(initial and initial.initialization_data, initial and initial.initialization_actions, [])
        self.first_hash = self.env.get_db_hash()

        phone = self.env.get_user_tools() if self.env.user_tools else None
        tools = [tool.openai_schema["function"] for tool in self.env.get_tools() + (phone if domain.solo else [])]
        instructions = SOLO if domain.solo else WITH_USER
        system = f"<instructions>\n{instructions}\n</instructions>\n<policy>\n{self.env.get_policy()}\n</policy>"
        self.briefing: Json = {"system": system, "tools": tools, "max_steps": MAX_STEPS // 2}
        self.user = None
        if domain.solo:
            self.briefing |= {"tools": [*tools, DONE], "request": f"<ticket>\n{task.ticket}\n</ticket>"}
        elif reference:
            self.briefing |= {"request": task.user_scenario.instructions.reason_for_call, "greeting": GREETING}
        else:
            self.user = UserSimulator(llm="user", llm_args={}, instructions=str(task.user_scenario), tools=phone)
            self.user_state = self.user.get_init_state()
            opening = self.say(GREETING)
            self.briefing |= {"request": opening or self.messages[-1].content or "...", "greeting": GREETING}

    def is_over(self) -> bool:
        return self.finished or self.steps >= MAX_STEPS or self.errors >= MAX_ERRORS

    def run(self, calls: list[Any]) -> list[Any]:
        results = [self.env.get_response(call) for call in calls]
        self.messages += results
        self.steps += 2
        self.errors += sum(result.error for result in results)
        return results

    def act(self, role: str, name: str, arguments: Json) -> str:
        from tau2.data_model.message import AssistantMessage, ToolCall, UserMessage

        call = ToolCall(id=f"call{len(self.messages)}", name=name, arguments=arguments, requestor=role)
        self.messages.append((UserMessage if role == "user" else AssistantMessage)(role=role, tool_calls=[call]))
        return str(self.run([call])[0].content)

    def call(self, name: str, arguments: Json | None) -> Json:
        if self.is_over() or (self.domain.solo and name == DONE["name"]):
            self.finished = self.finished or not self.is_over()
            return {"content": "The conversation is over.", "done": True}
        if arguments is None:
            self.errors += 1
            return {"content": "Error: the arguments are not a JSON object", "done": self.is_over()}
        return {"content": self.act("assistant", name, arguments), "done": self.is_over()}

    def say(self, text: str) -> str | None:
        from tau2.data_model.message import AssistantMessage, MultiToolMessage

        if self.domain.solo or self.is_over():
            return None
        heard = AssistantMessage(role="assistant", content=text.strip() or "...")
        self.messages.append(heard)
        if self.user is None:
            return self.follow_gold()
        while not self.is_over():
            said, self.user_state = self.user.generate_next_message(heard, self.user_state)
            self.messages.append(said)
            if not said.is_tool_call():
                self.steps += 2
                self.finished = self.user.is_stop(said)
                return None if self.is_over() else str(said.content)
            heard = MultiToolMessage(role="tool", tool_messages=self.run(said.tool_calls))
        return None

    def follow_gold(self) -> str | None:
        """The user of the reference control does its own gold actions when asked, and hangs up after the last."""
        if not self.gold:
            self.finished = True
            return None
        action = self.gold.pop(0)
        return self.act("user", action.name, action.arguments)

    def reference(self) -> Json:
        if not self.gold:
            facts = " ".join(self.task.evaluation_criteria.communicate_info or [])
            return {"name": DONE["name"], "arguments": {}} if self.domain.solo else {"text": f"That is all. {facts}"}
        if self.gold[0].requestor == "user" and not self.domain.solo:
            return {"text": f"Please do this on your phone: {self.gold[0].name}"}
        action = self.gold.pop(0)
        return {"name": action.name, "arguments": action.arguments}

    def score(self) -> Json:
        from tau2.data_model.simulation import SimulationRun, TerminationReason
        from tau2.evaluator.evaluator import EvaluationType, evaluate_simulation

        run = SimulationRun(
            id="run",
            task_id=self.task.id,
            start_time="",
            end_time="",
            duration=0,
            termination_reason=TerminationReason.USER_STOP,
            messages=self.messages,
        )
        self.domain.reset_phone()
        result = evaluate_simulation(run, self.task, EvaluationType.ALL, self.domain.solo, self.domain.name)
        by_database = any(part.value == "DB" for part in self.task.evaluation_criteria.reward_basis)
        wrong = by_database and result.db_check is not None and not result.db_check.db_match
        changed = self.env.get_db_hash() != self.first_hash
        return {"reward": result.reward if self.finished else 0.0, "wrong_write": wrong and changed}


if __name__ == "__main__":
    serve(Domain)

"""The two architectures: one agent with every tool, and a planner that hands work to two others."""

from agents import Agent, ModelSettings, Tool

from .tools import greenhouse_tools

DUTY = "You look after a greenhouse. Carry out the request with one tool call, then reply briefly."


def named(name: str, instructions: str, tools: list[Tool]) -> Agent:
    # The header lets a rule or a skill address this agent: when = "agent == 'planner'".
    settings = ModelSettings(temperature=0, max_tokens=256, extra_headers={"x-snaffle-agent": name})
    return Agent(name=name, instructions=instructions, tools=tools, model_settings=settings)


def single(log: list[list[str | int]]) -> Agent:
    return named("keeper", DUTY, list(greenhouse_tools(log).values()))


def team(log: list[list[str | int]]) -> Agent:
    tools = greenhouse_tools(log)
    grower = named("grower", DUTY, [tools["water_bed"], tools["set_temperature"]])
    buyer = named("buyer", DUTY, [tools["order_seeds"]])
    workers: list[Tool] = [
        grower.as_tool("ask_grower", "Waters beds and sets temperatures.", max_turns=3),
        buyer.as_tool("ask_buyer", "Orders seeds.", max_turns=3),
    ]
    return named("planner", "Pass the request, word for word, to the right worker. Then reply briefly.", workers)

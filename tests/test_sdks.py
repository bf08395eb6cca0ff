"""The official SDKs through the proxy. Each turn needs a veto and a rescue."""

import anthropic
import openai
import pytest
from conftest import call, say

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
TASK = {"role": "user", "content": "Tidy up."}
both_ways = pytest.mark.parametrize("streamed", [False, True])


@pytest.fixture(autouse=True)
def scripted(upstream):
    leaked = "Looking.\n<tool_call>{'name': 'Bash', 'arguments': {'command': 'ls'}}</tool_call>"
    upstream.script = [call("bash", {"command": "rm x"}), say(leaked), say("All tidy.")]
    yield
    roles = [message["role"] for message in upstream.requests[2]["messages"]]
    assert roles == ["user", "assistant", "tool", "assistant", "tool"]


@both_ways
def test_chat_completions(proxy, streamed):
    completions = openai.OpenAI(base_url=f"{proxy}/v1", api_key="k").chat.completions
    tools = [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}]

    def ask(messages):
        if not streamed:
            return completions.create(model="m", messages=messages, tools=tools).choices[0]
        with completions.stream(model="m", messages=messages, tools=tools) as stream:
            return stream.get_final_completion().choices[0]

    choice = ask([TASK])
    (made,) = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", "Looking.")
    assert made.function.arguments == '{"command":"ls"}'
    result = {"role": "tool", "tool_call_id": made.id, "content": "a"}
    assert ask([TASK, choice.message, result]).message.content == "All tidy."


@both_ways
def test_responses(proxy, streamed):
    responses = openai.OpenAI(base_url=f"{proxy}/v1", api_key="k").responses
    tools = [{"type": "function", "name": "bash", "parameters": SCHEMA}]

    def ask(items):
        if not streamed:
            return responses.create(model="m", input=items, tools=tools)
        with responses.stream(model="m", input=items, tools=tools) as stream:
            return stream.get_final_response()

    response = ask([TASK])
    made = response.output[-1]
    assert (response.output_text, made.name, made.arguments) == ("Looking.", "bash", '{"command":"ls"}')
    result = {"type": "function_call_output", "call_id": made.call_id, "output": "a"}
    assert ask([TASK, *response.output, result]).output_text == "All tidy."


@both_ways
def test_messages(proxy, streamed):
    messages = anthropic.Anthropic(base_url=proxy, api_key="k").messages
    request = {"model": "m", "tools": [{"name": "bash", "input_schema": SCHEMA}]}

    def ask(history):
        if not streamed:
            return messages.create(messages=history, max_tokens=99, **request)
        with messages.stream(messages=history, max_tokens=99, **request) as stream:
            return stream.get_final_message()

    message = ask([TASK])
    text, made = message.content
    assert (message.stop_reason, text.text, made.input) == ("tool_use", "Looking.", {"command": "ls"})
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": made.id, "content": "a"}]}
    last = ask([TASK, {"role": "assistant", "content": message.content}, result])
    assert (last.content[0].text, last.stop_reason, last.usage.input_tokens) == ("All tidy.", "end_turn", 10)
    assert messages.count_tokens(messages=[TASK], **request).input_tokens > 0

"""Prompts that end with words in the model's own role."""

import json

import openai
import pytest
from conftest import say


@pytest.mark.parametrize("flags, is_judged", [({}, True), ({"continue_final_message": True}, False)])
def test_a_prompt_that_ends_in_the_models_role_is_judged_unless_it_is_to_be_continued(
    proxy, upstream, flags, is_judged
):
    leaked = '<tool_call>{"name": "sh", "arguments": {"command": "%s"}}</tool_call>'
    upstream.script = [say(leaked % "rm x"), say(leaked % "ls"), say("Done.")]
    tools = [{"type": "function", "function": {"name": "sh", "parameters": {"type": "object"}}}]
    messages = [{"role": "user", "content": "Tidy up."}, say("I should look around first.")]
    create = openai.OpenAI(base_url=f"{proxy}/v1", api_key="k").chat.completions.create
    reply = create(model="m", messages=messages, tools=tools, extra_body=flags).choices[0].message
    assert upstream.requests[0]["messages"] == messages
    assert [json.loads(one.function.arguments) for one in reply.tool_calls or []] == [{"command": "ls"}] * is_judged
    if is_judged:
        result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "x"}
        create(model="m", messages=[*messages, reply, result], tools=tools)
        retry, later = (request["messages"] for request in upstream.requests[1:])
        assert later[: len(retry)] == retry and "Do not remove" in json.dumps(retry)

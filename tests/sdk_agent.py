"""An agent on the makers' SDKs that uses all that a request can hold. Its arguments are a protocol, and whole or streamed."""

import json
import sys

ASK = "Tidy up."
PIXEL = "iVBORw0KGgo="
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
OWN = {"temperature": 0.6, "top_p": 0.9, "vendor_field": {"b": 1, "a": [2.5]}}


def chat(streamed):
    import openai
    from openai.lib.streaming.chat import ChatCompletionStreamState

    client = openai.OpenAI(api_key="unused")
    client.embeddings.create(model="e", input="kettle", encoding_format="float")
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
    history = [{"role": "user", "content": [{"type": "text", "text": ASK}, image]}]
    tools = [{"type": "function", "function": {"name": "shell", "parameters": SCHEMA}}]
    while True:
        request = {"model": "m", "messages": history, "tools": tools, "reasoning_effort": "low", "extra_body": OWN}
        if streamed:
            state = ChatCompletionStreamState()
            for chunk in client.chat.completions.create(**request, stream=True):
                state.handle_chunk(chunk)
            reply = state.get_final_completion().choices[0].message
        else:
            reply = client.chat.completions.create(**request).choices[0].message
        if not reply.tool_calls:
            return reply.content
        call = reply.tool_calls[0]
        function = {"name": call.function.name, "arguments": call.function.arguments}
        history.append({"role": "assistant", "tool_calls": [{"id": call.id, "type": "function", "function": function}]})
        history.append({"role": "tool", "tool_call_id": call.id, "content": "It ran."})
        history.append({"role": "system", "content": "Be brief."})


def messages(streamed):
    import anthropic

    client = anthropic.Anthropic(api_key="unused")
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    history = [{"role": "user", "content": [{"type": "text", "text": ASK}, image]}]
    request = {"model": "m", "max_tokens": 4096, "tools": [{"name": "shell", "input_schema": SCHEMA}]}
    request |= {"thinking": {"type": "enabled", "budget_tokens": 2048}, "extra_body": OWN}
    while True:
        if streamed:
            with client.messages.stream(messages=history, **request) as stream:
                reply = stream.get_final_message()
        else:
            reply = client.messages.create(messages=history, **request)
        last = reply.content[-1]
        if last.type != "tool_use":
            return last.text
        history.append({"role": "assistant", "content": [block.to_dict() for block in reply.content]})
        result = {"type": "tool_result", "tool_use_id": last.id, "content": "It ran."}
        history.append({"role": "user", "content": [result]})


def responses(streamed):
    import openai

    client = openai.OpenAI(api_key="unused")
    image = {"type": "input_image", "image_url": f"data:image/png;base64,{PIXEL}"}
    history = [{"role": "user", "content": [{"type": "input_text", "text": ASK}, image]}]
    request = {"model": "m", "tools": [{"type": "function", "name": "shell", "parameters": SCHEMA}]}
    request |= {"reasoning": {"effort": "low"}, "store": False, "extra_body": OWN}
    while True:
        if streamed:
            reply = list(client.responses.create(input=history, stream=True, **request))[-1].response
        else:
            reply = client.responses.create(input=history, **request)
        last = reply.output[-1]
        if last.type != "function_call":
            return reply.output_text
        history += [item.to_dict() for item in reply.output]
        history.append({"type": "function_call_output", "call_id": last.call_id, "output": "It ran."})


if __name__ == "__main__":
    agent = {"chat": chat, "messages": messages, "responses": responses}[sys.argv[1]]
    print(json.dumps({"reward": float(agent(sys.argv[2] == "streamed") == "Done.")}))

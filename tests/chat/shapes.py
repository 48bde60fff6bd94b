"""One prompt as each API writes it. A prompt is a list of (role, text), ("call", id) and ("result", id)."""

SYSTEM = "You help campers."
FOUND = "In stock"


def _each(prompt, text, call, result):
    return [
        call(value) if kind == "call" else result(value) if kind == "result" else text(kind, value)
        for kind, value in prompt
    ]


def _function(call_id):
    return {"id": call_id, "type": "function", "function": {"name": "stock", "arguments": "{}"}}


def openai_chat(prompt):
    return _each(
        [("system", SYSTEM), *prompt],
        lambda role, text: {"role": role, "content": text},
        lambda id: {"role": "assistant", "content": None, "tool_calls": [_function(id)]},
        lambda id: {"role": "tool", "tool_call_id": id, "content": FOUND},
    )


def responses(prompt):
    items = _each(
        prompt,
        lambda role, text: {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]},
        lambda id: {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": "stock", "arguments": "{}"},
        lambda id: {"type": "function_call_output", "call_id": id, "output": FOUND},
    )
    items.insert(len(items) // 2, {"type": "reasoning", "summary": []})
    items.insert(len(items) // 3, {"type": "web_search_call", "id": "ws"})
    return {"instructions": SYSTEM, "input": items}


def anthropic(prompt):
    items = _each(
        prompt,
        lambda role, text: {"role": role, "content": [{"type": "text", "text": text}]},
        lambda id: {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "stock", "input": {}}]},
        lambda id: {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": FOUND}]},
    )
    return {"system": SYSTEM, "messages": items}


def bedrock(prompt):
    items = _each(
        prompt,
        lambda role, text: {"role": role, "content": [{"text": text}]},
        lambda id: {"role": "assistant", "content": [{"toolUse": {"toolUseId": id, "name": "stock", "input": {}}}]},
        lambda id: {"role": "user", "content": [{"toolResult": {"toolUseId": id, "content": [{"text": FOUND}]}}]},
    )
    return {"system": [{"text": SYSTEM}], "messages": items}


def gemini(prompt):
    items = _each(
        prompt,
        lambda role, text: {"role": role.replace("assistant", "model"), "parts": [{"text": text}]},
        lambda id: {"role": "model", "parts": [{"functionCall": {"id": id, "name": "stock", "args": {}}}]},
        lambda id: {"role": "user", "parts": [{"functionResponse": {"id": id, "response": FOUND}}]},
    )
    return {"systemInstruction": {"parts": [{"text": SYSTEM}]}, "contents": items}


def langchain_python(prompt):
    return _each(
        [("system", SYSTEM), *prompt],
        lambda role, text: {"type": {"user": "human", "assistant": "ai"}.get(role, role), "data": {"content": text}},
        lambda id: {"type": "ai", "data": {"content": "", "additional_kwargs": {"tool_calls": [_function(id)]}}},
        lambda id: {"type": "tool", "data": {"content": FOUND, "tool_call_id": id}},
    )


def langchain_js(prompt):
    def made(name, **fields):
        return {"lc": 1, "type": "constructor", "id": ["langchain_core", f"{name}Message"], "kwargs": fields}

    return _each(
        [("system", SYSTEM), *prompt],
        lambda role, text: made({"user": "Human", "assistant": "AI", "system": "System"}[role], content=text),
        lambda id: made("AI", content="", tool_calls=[{"id": id, "name": "stock", "args": {}}]),
        lambda id: made("Tool", content=FOUND, tool_call_id=id),
    )


def vercel(prompt):
    items = _each(
        prompt,
        lambda role, text: {"role": role, "content": [{"type": "text", "text": text}]},
        lambda id: {"role": "assistant", "content": [{"type": "tool-call", "toolCallId": id, "toolName": "stock"}]},
        lambda id: {"role": "tool", "content": [{"type": "tool-result", "toolCallId": id, "output": FOUND}]},
    )
    return {"system": SYSTEM, "messages": items}


def opentelemetry(prompt):
    return _each(
        [("system", SYSTEM), *prompt],
        lambda role, text: {"role": role, "parts": [{"type": "text", "content": text}]},
        lambda id: {"role": "assistant", "parts": [{"type": "tool_call", "id": id, "name": "stock"}]},
        lambda id: {"role": "tool", "parts": [{"type": "tool_call_response", "id": id, "response": FOUND}]},
    )


def openinference(prompt):
    return _each(
        [("system", SYSTEM), *prompt],
        lambda role, text: {"message.role": role, "message.content": text},
        lambda id: {"message.role": "assistant", "message.tool_calls.0.tool_call.id": id},
        lambda id: {"message.role": "tool", "message.tool_call_id": id, "message.content": FOUND},
    )


SHAPES = [
    *(openai_chat, responses, anthropic, bedrock, gemini),
    *(langchain_python, langchain_js, vercel, opentelemetry, openinference),
]

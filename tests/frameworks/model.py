"""What the stand-in model answers, through Chat Completions and the Responses API."""

import json
import uuid

from tests.provenance.logs import TALK
from tests.stand_in_model import completion

QUESTIONS = [text for role, text in TALK if role == "user"]
REPLIES = dict(zip(QUESTIONS, (text for role, text in TALK if role == "assistant"), strict=True))
SUMMARY = "The camper's long grey tent pole is broken. A free spare goes to their office in Leeds, for Thursday."


def respond(body):
    name = uuid.uuid4().hex
    if "input" in body and not body.get("tools"):
        kept = [item for item in body["input"] if item.get("role") == "user"]
        output = [_message("user", "input_text", _text(item)) for item in kept]
        output.append({"id": name, "type": "compaction", "encrypted_content": name})
        return _response(name, "response.compaction", output)
    text, call = _answer(body.get("messages") or body["input"], json.dumps(body.get("tools")))
    if "input" in body:
        item = call and {"type": "function_call", "id": f"fc_{name}", "call_id": f"call_{name}", **call}
        return _response(name, "response", [item or _message("assistant", "output_text", text)])
    response = json.loads(completion(text, "tool_calls" if call else "stop")) | {"id": name}
    if call:
        response["choices"][0]["message"]["tool_calls"] = [{"id": name, "type": "function", "function": call}]
    return response


def _answer(items, tools):
    """Its text or its call. The third question needs the tool, and so the agent that has it."""
    if "3 left" in str(items[-1].get("output") or (items[-1].get("role") == "tool" and items[-1])):
        return REPLIES[QUESTIONS[2]], None  # even where a summary has since replaced the question
    question = _text(next(item for item in reversed(items) if item.get("role") == "user"))
    if question not in REPLIES:
        return SUMMARY, None
    if question != QUESTIONS[2]:
        return REPLIES[question], None
    if "transfer_to_shop" in tools:
        return None, {"name": "transfer_to_shop", "arguments": "{}"}
    return None, {"name": "stock", "arguments": '{"item": "sealant"}'}


def _text(item):
    return item["content"] if isinstance(item["content"], str) else item["content"][0]["text"]


def _message(role, kind, text):
    content = [{"type": kind, "text": text} | ({"annotations": []} if role == "assistant" else {})]
    return {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": role, "status": "completed", "content": content}


def _response(name, kind, output):
    return {"id": f"resp_{name}", "object": kind, "created_at": 0, "status": "completed", "output": output}

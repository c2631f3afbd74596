"""Scripts for the test endpoint that refuse what each provider's documentation or users report that it refuses."""

import json

from support.endpoint import ROUTES, Call, Reply, completion


def _error(message: str, status: int = 400, **more: str) -> Reply:
    return Reply(status, {"error": {"message": message, **more}})


def _usual_text(call: Call) -> str:
    return ROUTES[call.path](call.body).body["choices"][0]["message"]["content"]


def openai_reasoning(call: Call) -> Reply | None:
    if "max_tokens" in call.body:
        return _error("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", param="max_tokens")
    if call.body.get("temperature", 1) != 1:
        return _error("Unsupported value. Only the default (1) value is supported.", param="temperature")
    if call.body["max_completion_tokens"] < 5000:  # it thinks for that long before it writes anything
        return completion("", "length", tokens=call.body["max_completion_tokens"])
    return None


def anthropic(call: Call) -> Reply | None:
    if "temperature" in call.body:
        return _error("`temperature` is deprecated for this model.")
    if not (wanted := call.body.get("response_format")):
        return None
    if wanted["type"] != "json_schema":
        return _error("response_format.type: Input should be 'json_schema'")
    if not wanted["json_schema"].get("strict"):
        return _error("response_format.json_schema.strict: Field required")
    if "maxItems" in json.dumps(wanted):
        return _error("response_format.json_schema.schema: For 'array' type, property 'maxItems' is not supported")
    return None


def gemini(call: Call) -> Reply:
    if "additionalProperties" in json.dumps(call.body.get("response_format")):
        message = "Invalid JSON payload received. Unknown name \"additionalProperties\" at 'response_schema'"
        return Reply(400, [{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}])
    return completion(f"<thought>A {{walrus}}.</thought>{_usual_text(call)}")


def ollama(call: Call) -> Reply:
    """A thinking model, whose reasoning comes in a field of its own and counts against the limit."""
    has_room = call.body["max_tokens"] >= 5000
    reply = completion(_usual_text(call)) if has_room else completion('{"claims": [', "length")
    reply.body["choices"][0]["message"]["reasoning"] = "A walrus."
    return reply


def llama_cpp(call: Call) -> Reply | None:
    if any(len(text) > 400 for text in call.body.get("input", [])):
        return _error("input is too large to process. increase the physical batch size", 500)
    if call.body.get("response_format", {}).get("type") == "json_schema":
        return _error("JSON schema conversion failed", 500)
    return None


def gemma(call: Call) -> Reply | None:
    """Gemini's endpoint, with a model that takes no system message."""
    if call.body["messages"][0]["role"] == "system":
        return _error("Developer instruction is not enabled for models/gemma-3-27b-it")
    instructions, _, data = call.body["messages"][0]["content"].rpartition("\n\n")
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": data}]
    return ROUTES[call.path](call.body | {"messages": messages})


def openrouter(call: Call) -> Reply | None:
    if (reply := openai_reasoning(call)) and reply.status == 400:
        return Reply(
            400, {"error": {"message": "Provider returned error", "metadata": {"raw": json.dumps(reply.body)}}}
        )
    return reply


def silent_gateway(call: Call) -> Reply | None:
    return Reply(400) if "max_tokens" in call.body or "temperature" in call.body else None


def thinking_blocks(call: Call) -> Reply:
    thinking = {"type": "thinking", "thinking": "A walrus."}
    if call.body["max_tokens"] < 5000:
        return completion([thinking, {"type": "text", "text": '{"claims": ['}], "length")
    return completion([thinking, {"type": "text", "text": _usual_text(call)}])


def unexplained(call: Call) -> Reply | None:
    """A gateway that takes no format and does not say so."""
    return Reply(400) if "response_format" in call.body else None

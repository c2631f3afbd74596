"""The server's LLM: its settings, and a connection test."""

from pydantic import Field

from sidecar import replies
from sidecar.errors import Conflict, Invalid
from sidecar.memory.caller import EVERY_PROJECT
from sidecar.memory.inputs import Input, Label
from sidecar.models import sealing
from sidecar.operations.call import Call
from sidecar.operations.registry import NoInput, operation
from sidecar.settings import Settings, Url
from sidecar.store.database import Tx
from sidecar.store.queries import audit, llm_state, server_settings
from sidecar.text.values import Json


def _shown(settings: Settings, saved: Json) -> replies.LlmSettings:
    used = settings.with_saved_llm(saved := sealing.opened(settings, saved))
    return {
        "url": used.llm_api_url,
        "model": used.llm_model,
        "has_key": used.llm_api_key is not None,
        "disable_json_mode": used.llm_disable_json_mode,
        "key_error": sealing.LOST if sealing.SEALED in saved and not settings.names_llm else None,
        "from_environment": settings.names_llm,
    }


@operation("GET /v1/llm", "admin", whole_server=True)
async def get_llm(call: Call, args: NoInput) -> replies.LlmSettings:
    """Read the LLM's settings. Its key is never shown."""
    return _shown(call.runtime.settings, await call.runtime.db.read(server_settings.saved_llm))


class SetLlm(Input):
    url: Url | None = Field(None, description="A base ending /v1; without one the LLM is off.")
    model: Label | None = None
    api_key: str | None = Field(
        None, pattern="^[!-~]{0,2000}$", description="Left out, it stays, unless the URL changes. Empty means none."
    )
    disable_json_mode: bool = False


@operation("PUT /v1/llm", "admin", whole_server=True)
async def set_llm(call: Call, args: SetLlm) -> replies.LlmSettings:
    """Save an OpenAI-compatible endpoint for background jobs, unless the environment names an LLM."""
    if call.runtime.settings.names_llm:
        raise Conflict("the environment sets the LLM (AGENTMEM_LLM_*), so change it there")

    def write(tx: Tx) -> replies.LlmSettings:
        before, key = sealing.opened(call.runtime.settings, server_settings.saved_llm(tx)), args.api_key
        if key is None and args.url and sealing.SEALED in before:
            raise Invalid(f"api_key: {sealing.LOST}")
        if key is None and args.url and before.get("llm_api_key"):
            # Otherwise whoever can change the URL could have the key sent to them.
            if args.url != before["llm_api_url"]:
                raise Invalid("api_key: enter it again, since the URL has changed")
            key = before["llm_api_key"]
        values = {"api_url": args.url, "model": args.model, "api_key": key, "disable_json_mode": args.disable_json_mode}
        saved = {f"llm_{name}": value for name, value in values.items() if value and args.url}
        server_settings.save_llm(tx, sealing.sealed(call.runtime.settings, saved))
        llm_state.forget(tx)
        audit.record(tx, EVERY_PROJECT, call.caller, "llm", {"model": args.model, "on": bool(args.url)})
        return _shown(call.runtime.settings, saved)

    return await call.runtime.db.write(write)


@operation("POST /v1/llm/test", "admin", whole_server=True, changes_data=False)
async def test_llm(call: Call, args: NoInput) -> replies.LlmTest:
    """Ask the configured LLM one small question, and say whether its answer can be used."""
    from sidecar.models import monitored
    from sidecar.models.chat import json_in
    from sidecar.models.embedder import ModelError

    if not (chat := await call.runtime.services.chat()):
        return {"ok": False, "model": None, "error": "no LLM is set; save one, or set AGENTMEM_LLM_API_URL"}
    if error := _shown(call.runtime.settings, await call.runtime.db.read(server_settings.saved_llm))["key_error"]:
        return {"ok": False, "model": chat.name, "error": error}
    schema: Json = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
    schema["additionalProperties"] = False  # strict mode requires it
    try:
        json_in(
            await monitored.ask(call.runtime.db, chat, "Answer with JSON only.", 'Answer {"ok": true}.', schema, 1000)
        )
    except ModelError as failure:
        return {"ok": False, "model": chat.name, "error": str(failure)}
    return {"ok": True, "model": chat.name, "error": None}

"""An optional LLM: an OpenAI-compatible endpoint, or a local command."""

import asyncio
import contextlib
import json
import os
import re
import shlex
import signal
import tempfile
from typing import Any, NamedTuple, Protocol

from sidecar.models.embedder import ModelError
from sidecar.models.http import Rejected, client_for, post
from sidecar.settings import PREFIX, Settings
from sidecar.text.values import Json, clean

SECONDS = 180
_MOST_BYTES = 2**20
_INHERITED_ENV = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "USER", "SYSTEMROOT", "USERPROFILE", "CODEX_HOME")


class Answer(NamedTuple):
    text: str
    tokens: int | None
    cut_off: bool = False


class Chat(Protocol):
    name: str

    async def ask(self, instructions: str, data: str, schema: Json, most_tokens: int) -> Answer: ...


class Endpoint:
    def __init__(self, settings: Settings, url: str) -> None:
        self.name = settings.llm_model or "default"
        self._settings, self._url = settings, url
        self._takes_schemas = True

    async def ask(self, instructions: str, data: str, schema: Json, most_tokens: int) -> Answer:
        settings = self._settings
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": data}]
        body: Json = {"model": self.name, "messages": messages, "max_tokens": most_tokens, "temperature": 0.2}
        if not settings.llm_disable_json_mode:
            exact = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
            body["response_format"] = exact if self._takes_schemas else {"type": "json_object"}
        async with client_for(self._url, settings.llm_api_key, settings.extra_llm_headers, SECONDS) as client:
            try:
                reply = await post(client, "/chat/completions", body)
            except Rejected:
                if settings.llm_disable_json_mode or not self._takes_schemas:
                    raise
                reply = await post(client, "/chat/completions", body | {"response_format": {"type": "json_object"}})
                self._takes_schemas = False
        try:
            choice, tokens = reply["choices"][0], (reply.get("usage") or {}).get("total_tokens")
            text = choice["message"]["content"] or ""
            return Answer(text + "", tokens if type(tokens) is int else None, choice.get("finish_reason") == "length")
        except (LookupError, TypeError, AttributeError):
            raise ModelError("the endpoint's reply holds no message") from None


class Command:
    """An LLM run as a command, with the prompt on stdin, in an empty folder and with a minimal environment."""

    def __init__(self, line: str) -> None:
        self._words = shlex.split(line)
        self.name = os.path.basename(self._words[0])

    async def ask(self, instructions: str, data: str, schema: Json, most_tokens: int) -> Answer:
        with tempfile.TemporaryDirectory() as folder:
            try:
                process = await asyncio.create_subprocess_exec(
                    *self._words,
                    cwd=folder,
                    env={name: os.environ[name] for name in _INHERITED_ENV if name in os.environ},
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=asyncio.subprocess.DEVNULL,
                    start_new_session=True,
                )
            except OSError as error:
                raise ModelError(f"cannot run {PREFIX}LLM_COMMAND: {error.strerror}") from None
            try:
                output, _ = await asyncio.wait_for(process.communicate(f"{instructions}\n\n{data}".encode()), SECONDS)
            except TimeoutError:
                raise ModelError(f"{self.name} gave no answer within {SECONDS} seconds") from None
            finally:
                if process.returncode is None:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
        if process.returncode:
            raise ModelError(f"{self.name} exited with status {process.returncode}")
        return Answer(output[:_MOST_BYTES].decode(errors="replace"), None)


def configured(settings: Settings) -> Chat | None:
    if settings.llm_api_url:
        return Endpoint(settings, settings.llm_api_url)
    return Command(settings.llm_command) if settings.llm_command else None


def json_in(answer: Answer) -> Any:
    """The JSON object of a reply, after any reasoning and inside any code fence."""
    if answer.cut_off:
        raise ModelError("the model's reply was cut off")
    text = answer.text.strip()
    if not text.startswith("{"):
        text = re.split(r"</think(?:ing)?>", text, maxsplit=1)[-1].strip()
    if not text or text.startswith("<think"):
        raise ModelError("the model's reply was empty")
    try:
        return clean(json.JSONDecoder().raw_decode(text, text.index("{"))[0])
    except (ValueError, RecursionError):
        raise ModelError("the model's reply was not JSON") from None

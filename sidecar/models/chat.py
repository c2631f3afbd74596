"""An optional LLM: an OpenAI-compatible endpoint, or a local command."""

import asyncio
import contextlib
import hashlib
import json
import os
import re
import shutil
import signal
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import httpx2

from sidecar.client import network
from sidecar.models.dialect import Dialect
from sidecar.models.embedder import CannotStart, ModelError
from sidecar.models.http import client_for, post
from sidecar.models.refusals import Refused, Rejected
from sidecar.settings import PREFIX, Settings, split_command
from sidecar.text.values import Json, clean

SECONDS = 180
_MOST_BYTES = 2**20
_MOST_TOKENS = 10**8
_INHERITED_ENV = (
    *("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "USER", "CODEX_HOME", "CLAUDE_CONFIG_DIR"),
    *("SYSTEMROOT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "COMSPEC", "PATHEXT", "TEMP", "TMP"),
    *network.VARIABLES,
)
_THINKING = ("<think", "<thought", "[THINK]")


class Answer(NamedTuple):
    text: str
    tokens: int | None
    cut_off: bool = False
    dialect: Dialect | None = None  # the one that the endpoint accepted


class Chat(Protocol):
    name: str
    id: str  # changes with the settings, so that what was learned about one LLM is not applied to another

    async def ask(self, instructions: str, data: str, schema: Json, most_tokens: int, dialect: Dialect) -> Answer: ...


def _id(*settings: object) -> str:
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:16]


class Endpoint:
    def __init__(self, settings: Settings, url: str) -> None:
        self.name = settings.llm_model or "default"
        self.id = _id(url, self.name, settings.llm_disable_json_mode)
        self._settings, self._url = settings, url

    async def ask(self, instructions: str, data: str, schema: Json, most_tokens: int, dialect: Dialect) -> Answer:
        settings = self._settings

        def body(dialect: Dialect) -> Json:
            messages = dialect.messages(instructions, data)
            return {"model": self.name, "messages": messages, **dialect.parameters(schema, most_tokens)}

        if settings.llm_disable_json_mode:
            dialect = dialect._replace(format="none")
        async with client_for(self._url, settings.llm_api_key, settings.extra_llm_headers, SECONDS) as client:
            reply, dialect = await _negotiate(client, body, dialect)
            answer = _answer(reply, dialect)
            if answer.cut_off and not dialect.reasons and (_shows_reasoning(reply) or not answer.text):
                roomier = dialect._replace(reasons=True)
                try:
                    again = _answer(await _complete(client, body(roomier)), roomier)
                except ModelError as error:
                    if not error.is_free:
                        raise
                    return answer  # which was paid for, and is reported as cut off
                return again._replace(tokens=(answer.tokens or most_tokens) + (again.tokens or most_tokens))
            return answer


async def _complete(client: httpx2.AsyncClient, body: Json) -> Any:
    # The client's own time-out starts again with every byte, and some gateways send spaces while they wait.
    try:
        return await asyncio.wait_for(post(client, "/chat/completions", body), SECONDS)
    except TimeoutError:
        raise ModelError(f"no answer from the endpoint within {SECONDS} seconds") from None


async def _negotiate(
    client: httpx2.AsyncClient, body: Callable[[Dialect], Json], dialect: Dialect
) -> tuple[Any, Dialect]:
    """Call the endpoint, changing whichever parameter it refuses, until it answers or nothing is left to change."""
    tried = set()
    while True:
        tried.add(dialect)
        try:
            return await _complete(client, body(dialect)), dialect
        except Refused as error:
            # llama.cpp and Ollama answer 500 to a schema or a role that the model cannot take.
            names_parameter = {"format", "role", "cap", "temperature"}.intersection(error.causes)
            adaptable = isinstance(error, Rejected) or (error.status == 500 and names_parameter)
            untried = [each for each in dialect.alternatives(error.causes) if each not in tried]
            if not (adaptable and untried):
                raise
            dialect = untried[0]


def _answer(reply: Any, dialect: Dialect) -> Answer:
    try:
        choice, tokens = reply["choices"][0], (reply.get("usage") or {}).get("total_tokens")
        content = choice["message"].get("content") or ""
        if choice["message"].get("refusal") or choice.get("finish_reason") == "content_filter":
            raise ModelError("the model declined to answer")
        blocks = content if isinstance(content, list) else [{"text": content}]
        text = "".join(block["text"] for block in blocks if _is_text(block))
        is_plausible = type(tokens) is int and 0 < tokens < _MOST_TOKENS
        return Answer(text, tokens if is_plausible else None, choice.get("finish_reason") == "length", dialect)
    except (LookupError, TypeError, AttributeError):
        raise ModelError("the endpoint's reply holds no message") from None


def _is_text(block: Json) -> bool:
    return block.get("type", "text") in ("text", "output_text") and not block.get("thought")


def _shows_reasoning(reply: Json) -> bool:
    message, usage = reply["choices"][0]["message"], reply.get("usage") or {}
    content = message.get("content")
    if message.get("reasoning") or message.get("reasoning_content") or str(content).lstrip().startswith(_THINKING):
        return True
    if isinstance(content, list) and not all(map(_is_text, content)):
        return True
    match usage:
        case {"completion_tokens_details": {"reasoning_tokens": int(thought)}}:
            return thought > 0
        # Gemini counts its thinking only in the total.
        case {"prompt_tokens": int(prompt), "completion_tokens": int(completion), "total_tokens": int(total)}:
            return total > prompt + completion
    return False


class Command:
    """An LLM run as a command, with the prompt on stdin, in an empty folder and with a minimal environment."""

    def __init__(self, line: str) -> None:
        self._program, *self._arguments = split_command(line)
        self.name, self.id = os.path.basename(self._program), _id(line)

    async def ask(self, instructions: str, data: str, schema: Json, most_tokens: int, dialect: Dialect) -> Answer:
        inherited = {name: os.environ[name] for name in _INHERITED_ENV if name in os.environ}
        found = shutil.which(self._program)  # on Windows, this finds claude.cmd
        with tempfile.TemporaryDirectory() as folder:
            try:
                process = await asyncio.create_subprocess_exec(
                    os.path.abspath(found) if found else self._program,
                    *self._arguments,
                    cwd=folder,
                    # If the command is an agent with our hooks, each call would become a session to summarise.
                    env=inherited | {f"{PREFIX}HOOKS": "off"},
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=asyncio.subprocess.DEVNULL,
                    start_new_session=True,
                )
            except OSError as error:
                raise CannotStart(f"cannot run {PREFIX}LLM_COMMAND: {error.strerror}") from None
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
    """The JSON object, or list of objects, in a reply, after any reasoning and inside any code fence."""
    if answer.cut_off:
        raise ModelError("the model's reply was cut off")
    text = answer.text.strip()
    # Some templates write the opening tag themselves, so only the closing one is looked for.
    if text.startswith(_THINKING) or not text.startswith(("{", "[", "```")):
        text = re.split(r"</(?:think|thinking|thought)>|\[/THINK]", text, maxsplit=1)[-1].strip()
    if not text or text.startswith(_THINKING):
        raise ModelError("the model's reply was empty")
    # The words before it may hold braces too, as in /users/{id}, but those are not followed by a quoted name.
    if start := re.search(r'(?:\[\s*+)?\{\s*+"', text) or re.search(r"\{", text):
        with contextlib.suppress(ValueError, RecursionError):
            return clean(json.JSONDecoder().raw_decode(text, start.start())[0])
    raise ModelError("the model's reply was not JSON")

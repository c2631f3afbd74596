"""Settings: the environment first, then `~/.agentmem/.env`."""

import json
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, SecretStr, ValidationError

from sidecar.client.resolver import DEFAULT_PORT
from sidecar.client.variables import PREFIX as PREFIX
from sidecar.client.variables import Unreadable, Variables
from sidecar.errors import Invalid

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or len(url.split()) > 1:
        raise ValueError("must be an address like http://127.0.0.1:8422")
    return url.rstrip("/")


def _commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _headers(text: SecretStr) -> dict[str, str]:
    try:
        headers = json.loads(text.get_secret_value())
        if all(re.fullmatch(r"[\w-]+: [ -~]*", name + ": " + value, re.ASCII) for name, value in headers.items()):
            return dict(headers)
    except (ValueError, TypeError, AttributeError):
        pass
    raise ValueError('must be a JSON object of header names and values, like {"X-Team": "core"}')


def _checked_headers(text: SecretStr) -> SecretStr:
    _headers(text)
    return text


def split_command(line: str, platform: str = sys.platform) -> list[str]:
    """A command's words. On Windows a backslash is part of a path, and only double quotes group words."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if platform == "win32":
        words.escape, words.quotes = "", '"'
    return list(words)


def _checked_command(line: str) -> str:
    if not any(split_command(line)[:1]):
        raise ValueError("names no program")
    return line


Url = Annotated[str, AfterValidator(_web_address)]


class Settings(BaseModel, frozen=True, validate_default=True):
    db_path: Annotated[Path, AfterValidator(Path.expanduser)] = Path("~/.agentmem/memory.db")
    database_url: SecretStr | None = None
    host: str = "127.0.0.1"
    port: int = Field(DEFAULT_PORT, ge=0, le=65535)
    public_url: Url | None = None
    oauth_documents: bool = True
    secret_key: SecretStr | None = Field(None, min_length=16)
    allowed_origins: Annotated[tuple[str, ...], BeforeValidator(_commas)] = ()
    rate_limit: float = Field(5000, ge=0)
    client_timeout: float = Field(30, ge=1, le=3600)
    cache_mb: int = Field(256, ge=1)
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    backup_dir: Annotated[Path, AfterValidator(Path.expanduser)] | None = None
    backup_hours: float = Field(24, gt=0, le=24 * 366)
    backup_keep: int = Field(7, ge=1)

    url: Url | None = None
    api_key: SecretStr | None = None
    project: str | None = None

    embedding_model: str = DEFAULT_MODEL
    embedding_api_url: Url | None = None
    embedding_api_key: SecretStr | None = None
    embedding_dimensions: int | None = Field(None, ge=1, le=16384)

    worker: bool = True
    llm_api_url: Url | None = None
    llm_api_key: SecretStr | None = None
    llm_model: str | None = None
    llm_headers: Annotated[SecretStr, AfterValidator(_checked_headers)] | None = None
    llm_disable_json_mode: bool = False
    llm_command: Annotated[str, AfterValidator(_checked_command)] | None = None
    llm_context_tokens: int = Field(16_000, ge=1024)

    @property
    def names_llm(self) -> bool:
        return bool(self.llm_api_url or self.llm_command)

    def with_saved_llm(self, saved: dict[str, Any]) -> "Settings":
        """Uses the LLM saved in the console, unless one is set here. It is not sent the environment's LLM secrets."""
        if self.names_llm:
            return self
        return Settings.model_validate(saved | {"llm_context_tokens": self.llm_context_tokens})

    @property
    def extra_llm_headers(self) -> dict[str, str]:
        return _headers(self.llm_headers) if self.llm_headers else {}


def load() -> Settings:
    try:
        variables = Variables()
        values = {
            name: variables.get(name.upper(), secret="SecretStr" in str(field.annotation)).value
            for name, field in Settings.model_fields.items()
        }
        return Settings.model_validate({name: value for name, value in values.items() if value})
    except Unreadable as error:
        raise Invalid(str(error)) from None
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        raise Invalid(f"{PREFIX}{str(fault['loc'][0]).upper()}: {reason}") from None

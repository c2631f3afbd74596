"""Encrypts the saved LLM key with a secret from outside the database, so that a backup does not give it away."""

import base64
import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from sidecar.errors import Unavailable
from sidecar.files import replacing
from sidecar.settings import Settings
from sidecar.text.values import Json

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

PLAIN, SEALED = "llm_api_key", "sealed_api_key"
LOST = (
    "the saved key cannot be decrypted: enter the key again, or bring back the AGENTMEM_SECRET_KEY, "
    "database password or secret.key that it was saved with"
)


@cache
def _cipher(secret: str) -> "Fernet":
    """The secret may be a password, so deriving the key is made slow."""
    from cryptography.fernet import Fernet  # every command loads this module, and few have a saved key

    key = hashlib.scrypt(secret.encode(), salt=b"agentmem saved key", n=2**14, r=8, p=1, dklen=32)
    return Fernet(base64.urlsafe_b64encode(key))


def _decrypted(secret: str, token: str) -> str | None:
    from cryptography.fernet import InvalidToken

    try:
        return _cipher(secret).decrypt(token).decode()
    except InvalidToken:
        return None


def _file(settings: Settings) -> Path:
    return settings.db_path.with_name("secret.key")


def _secrets(settings: Settings) -> Iterator[str]:
    """The best first. Replicas share their database's password, but not their files."""
    if settings.secret_key:
        yield settings.secret_key.get_secret_value()
    if settings.database_url and (password := urlsplit(settings.database_url.get_secret_value()).password):
        yield password
    # A file that is damaged, or another user's, counts as lost. That must not stop the server from starting.
    with suppress(OSError, UnicodeError):
        if secret := _file(settings).read_text(encoding="utf-8").strip():
            yield secret


def _make_file(path: Path) -> None:
    new = path.with_name(f"{path.name}.{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(new) as file:
            file.write(secrets.token_hex(32).encode())
        # A link fails if another process was first, where a rename would replace its secret.
        with suppress(FileExistsError):
            os.link(new, path)
        new.unlink()
    except OSError as error:
        raise Unavailable(f"cannot write {path} ({error.strerror}); set AGENTMEM_SECRET_KEY instead") from None


def sealed(settings: Settings, saved: Json) -> Json:
    """The saved settings, with their key encrypted."""
    if PLAIN not in saved:
        return saved
    if not any(_secrets(settings)):
        _make_file(_file(settings))
    if not (secret := next(_secrets(settings), None)):
        raise Unavailable(f"{_file(settings)} is empty or cannot be read; remove it, or set AGENTMEM_SECRET_KEY")
    token = _cipher(secret).encrypt(saved[PLAIN].encode()).decode()
    return {name: value for name, value in saved.items() if name != PLAIN} | {SEALED: token}


def opened(settings: Settings, saved: Json) -> Json:
    """The saved settings with their key in plain or, if no secret here opens it, still sealed."""
    for secret in _secrets(settings) if SEALED in saved else ():
        if (key := _decrypted(secret, saved[SEALED])) is not None:
            return {name: value for name, value in saved.items() if name != SEALED} | {PLAIN: key}
    return saved


def is_outdated(settings: Settings, saved: Json) -> bool:
    """Whether the key is in plain, as the first release left it, or there is now a better secret than its own."""
    if SEALED in saved and len(known := list(_secrets(settings))) > 1 and _decrypted(known[0], saved[SEALED]) is None:
        return PLAIN in opened(settings, saved)
    return PLAIN in saved

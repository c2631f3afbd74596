"""Authenticates bearer keys. Results are cached, and a wrong key is rejected without running argon2."""

import asyncio
import hashlib
import hmac
import re
import secrets
import time as clock

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from sidecar.dates import time
from sidecar.errors import Unauthorized
from sidecar.memory.caller import LOCAL, Caller
from sidecar.store.database import Database
from sidecar.store.queries import keys
from sidecar.store.queries.keys import Key

FRESH_SECONDS = 0.5
# An unknown key id may have just been created, so it triggers a reload of the keys, but at most this often.
RELOAD_SECONDS = 0.05

_FORMAT = re.compile(r"am_([0-9a-f]{12})_[0-9a-f]{64}")
_HASHER = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
_WRONG = "the key is not valid; check AGENTMEM_API_KEY, or make one with `agentmem key create`"


def _hint(token: str) -> str:
    """Four bytes of the key's SHA-256: enough to reject a wrong key without argon2, too few to reveal the key."""
    return hashlib.sha256(token.encode()).hexdigest()[:8]


class Keyring:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._keys: dict[str, Key] = {}
        self._loaded_at = float("-inf")
        self._loading = asyncio.Lock()
        self._hashing = asyncio.Lock()
        self._pepper = secrets.token_bytes(32)
        # These are keyed by real key ids, so no caller can make them grow.
        self._verified: dict[str, bytes] = {}
        self._used: dict[str, int] = {}

    async def mint(self) -> tuple[str, dict[str, str]]:
        """Return a new key, and the column values to store for it."""
        id_ = secrets.token_hex(6)
        token = f"am_{id_}_{secrets.token_hex(32)}"
        async with self._hashing:
            return token, {"id": id_, "hash": await asyncio.to_thread(_HASHER.hash, token), "hint": _hint(token)}

    def forget(self) -> None:
        self._loaded_at = float("-inf")

    async def authenticate(self, token: str) -> Caller:
        if not (match := _FORMAT.fullmatch(token)):
            raise Unauthorized(_WRONG)
        key = await self.current(match[1])
        if key is None or not await self._verify(key, token):
            raise Unauthorized(_WRONG)
        return self.admit(key)

    async def caller_of(self, key_id: str) -> Caller:
        """For something that a key began, such as a browser's session, and that must end when the key does."""
        if key_id == LOCAL.key_id:
            return LOCAL
        if (key := await self.current(key_id)) is None:
            raise Unauthorized(_WRONG)
        return self.admit(key)

    def admit(self, key: Key) -> Caller:
        now = time.now()
        if key.revoked_at is not None:
            raise Unauthorized("the key was revoked; ask an admin for a new one")
        if key.expires_at is not None and key.expires_at <= now:
            raise Unauthorized(f"the key expired at {time.iso(key.expires_at)}; ask an admin for a new one")
        if now - (key.used_at or 0) > time.MINUTE:
            self._used[key.id] = now
        return Caller(key.id, key.owner, key.role, key.projects, key.agent)

    async def current(self, id_: str) -> Key | None:
        asked_at = clock.monotonic()
        needed = asked_at - FRESH_SECONDS if id_ in self._keys else asked_at
        if self._loaded_at < needed:
            if id_ not in self._keys:
                await asyncio.sleep(self._loaded_at + RELOAD_SECONDS - asked_at if self._keys else 0)
            async with self._loading:
                if self._loaded_at < needed:
                    started = clock.monotonic()
                    self._keys = {key.id: key for key in await self._db.read(keys.every)}
                    self._loaded_at = started
        return self._keys.get(id_)

    async def _verify(self, key: Key, token: str) -> bool:
        digest = hashlib.blake2b(token.encode(), key=self._pepper).digest()  # hmac.digest would give up the GIL
        if key.id not in self._verified and hmac.compare_digest(key.hint, _hint(token)):
            async with self._hashing:
                if key.id not in self._verified:
                    try:
                        await asyncio.to_thread(_HASHER.verify, key.hash, token)
                    except VerificationError:
                        return False
                    self._verified[key.id] = digest
        return hmac.compare_digest(self._verified.get(key.id, b""), digest)

    async def save_use(self) -> None:
        used, self._used = self._used, {}
        if used:
            await self._db.write(lambda tx: keys.record_use(tx, used))

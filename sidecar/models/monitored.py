"""Calls the LLM, and keeps what the call showed about it in the database, where every process can read it."""

import asyncio

from sidecar.models.chat import Answer, Chat
from sidecar.models.dialect import Dialect
from sidecar.models.embedder import ModelError
from sidecar.store.database import Database
from sidecar.store.queries import llm_state
from sidecar.text.values import Json

SLOW_SECONDS = 30


async def ask(db: Database, chat: Chat, instructions: str, data: str, schema: Json, most_tokens: int) -> Answer:
    known = Dialect(**await db.read(lambda tx: llm_state.dialect(tx, chat.id)))
    call = asyncio.create_task(chat.ask(instructions, data, schema, most_tokens, known))
    try:
        if not (await asyncio.wait([call], timeout=SLOW_SECONDS))[0]:
            reason = f"a call has had no answer for over {SLOW_SECONDS} seconds"
            await db.write(lambda tx: llm_state.report(tx, chat.id, "slow", reason))
        answer = await call
    except ModelError as error:
        reason = str(error)
        await db.write(lambda tx: llm_state.report(tx, chat.id, "failing", reason))
        raise
    finally:
        if call.cancel():
            await asyncio.wait([call])  # so that a command's process is ended before we exit
    await db.write(lambda tx: llm_state.report(tx, chat.id, "ok", None))
    if (learned := answer.dialect) and learned != known:
        await db.write(lambda tx: llm_state.save_dialect(tx, chat.id, learned._asdict()))
    return answer

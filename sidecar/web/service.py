"""Routes about the service itself: health, readiness, metrics and the OpenAPI document."""

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sidecar import __version__
from sidecar.errors import Forbidden
from sidecar.memory.caller import EVERY_PROJECT
from sidecar.runtime.process import Runtime
from sidecar.store.database import Tx
from sidecar.store.queries import jobs, llm_state, projects
from sidecar.telemetry import DATABASE_BYTES, DISK_FREE_BYTES, JOB_DELAY, JOBS, LLM_UP
from sidecar.web.http import authenticate, json_response
from sidecar.web.openapi import document


def routes(runtime: Runtime) -> list[Route]:
    async def health(request: Request) -> Response:
        return json_response({"status": "ok"})

    async def ready(request: Request) -> Response:
        await runtime.db.read(lambda tx: projects.find(tx, ""))  # 503 if the database does not answer
        embeddings = runtime.services.embeddings.describe()
        return json_response({"status": "ready", "version": __version__, "embeddings": embeddings})

    def measure_queue(tx: Tx) -> None:
        for status, count in jobs.counts(tx).items():
            JOBS.labels(status).set(count)
        JOB_DELAY.set(jobs.longest_wait(tx, runtime.worker.runnable_kinds()) / 1000)

    async def metrics(request: Request) -> Response:
        if not (await authenticate(runtime, request)).covers(EVERY_PROJECT):
            raise Forbidden("/metrics needs a key made with --role=metrics, or one that covers every project")
        await runtime.db.read(measure_queue)
        chat = await runtime.services.chat()
        llm = await runtime.db.read(lambda tx: llm_state.health(tx, chat.id if chat else None))
        LLM_UP.set(llm.state != "failing")
        for gauge, size in zip((DATABASE_BYTES, DISK_FREE_BYTES), await runtime.db.space(), strict=True):
            gauge.set(size)
        return Response(generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def openapi(request: Request) -> Response:
        return json_response(document())

    endpoints = {"/health": health, "/ready": ready, "/metrics": metrics, "/openapi.json": openapi}
    return [Route(path, endpoint, name=path) for path, endpoint in endpoints.items()]

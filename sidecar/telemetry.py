"""Logs and metrics. Neither ever holds a key or a memory's text, and labels come from fixed sets."""

import logging
import sys
import traceback
from typing import Any

import structlog
from prometheus_client import Counter, Gauge, Histogram
from pydantic_core import to_json

log = structlog.get_logger()

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

REQUESTS = Counter("agentmem_http_requests", "HTTP requests", ["method", "route", "status"])
REQUEST_SECONDS = Histogram("agentmem_http_request_seconds", "Time to answer", ["route"], buckets=_SECONDS)
OPERATIONS = Counter("agentmem_operations", "Operations by outcome", ["operation", "outcome"])
OPERATION_SECONDS = Histogram("agentmem_operation_seconds", "Time to run", ["operation"], buckets=_SECONDS)
SEARCHES = Counter("agentmem_searches", "Searches by method and whether any hit", ["method", "found"])
SEARCH_CACHE_BYTES = Gauge("agentmem_search_cache_bytes", "Memory held by search indexes")
EMBEDDINGS_UP = Gauge("agentmem_embeddings_up", "1 while the embedder works or is off by choice")
EMBEDDED = Counter("agentmem_embedded_passages", "Passages embedded")
LLM_TOKENS = Counter("agentmem_llm_tokens", "Tokens of LLM calls that were answered")
LLM_UP = Gauge("agentmem_llm_up", "0 if the last call to the LLM failed, otherwise 1")
JOBS = Gauge("agentmem_jobs", "Jobs in the queue", ["status"])
JOB_DELAY = Gauge("agentmem_job_delay_seconds", "How long the oldest due job has waited")
JOB_RUNS = Counter("agentmem_job_runs", "Job attempts by outcome", ["kind", "outcome"])
DATABASE_BYTES = Gauge("agentmem_database_bytes", "Size of the database")
DISK_FREE_BYTES = Gauge("agentmem_disk_free_bytes", "Room left on the SQLite file's disk")
BACKUP_TIME = Gauge("agentmem_backup_timestamp_seconds", "When the newest scheduled backup was made; 0 if none")
BACKUP_INTERVAL = Gauge("agentmem_backup_interval_seconds", "Time between scheduled backups; 0 if they are off")


def fault(error: BaseException) -> dict[str, Any]:
    """An exception's type and frames. Its message is left out, since it may quote a memory."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = traceback.extract_tb(error.__traceback__)[-8:]
    return {"fault": type(error).__name__, "frames": [f"{f.filename}:{f.lineno} {f.name}" for f in frames]}


class _Libraries(logging.Handler):
    """Passes on a library's warnings without their arguments, which may be a caller's input."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        place = f"{record.module}:{record.lineno}"
        log.warning("library_warning", logger=record.name, place=place, **(fault(error) if error else {}))


def configure_logging(level: str) -> None:
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.JSONRenderer(lambda event, **_: to_json(event, serialize_unknown=True).decode()),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Libraries()], force=True)
    logging.captureWarnings(True)

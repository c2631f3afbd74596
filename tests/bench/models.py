"""Compares embedding models with the default: search quality on a labelled set, CPU time and idle memory.

    .venv/bin/python tests/bench/models.py --keep /tmp/models locomo.json.gz e5-small-v2/ all-MiniLM-L12-v2/

The set's format is in ablation.py. A model is a folder that AGENTMEM_EMBEDDING_MODEL accepts. Each has a database
under --keep, named after its folder, which keeps its vectors between runs.

The folders in docs/search.md were converted from each model's safetensors, in a separate environment with torch,
transformers, onnx and onnxruntime:

1. Load it with `BertModel.from_pretrained(source, attn_implementation="eager")`, in a module whose `forward` takes
   `input_ids`, `attention_mask` and `token_type_ids`, and returns `last_hidden_state`.
2. Export that with `torch.onnx.export(dynamo=False, opset_version=14)`, under those names, with dynamic batch and
   token axes.
3. Write model_quantized.onnx with onnxruntime's
   `quantize_dynamic(per_channel=True, reduce_range=True, weight_type=QuantType.QInt8)`.
4. Copy config.json, tokenizer.json, tokenizer_config.json, special_tokens_map.json and 1_Pooling/ beside it.
"""

import argparse
import asyncio
import gzip
import json
import statistics
import time
from pathlib import Path
from unittest import mock

from ablation import K, grade
from common import machine, serve

from sidecar.memory.caller import LOCAL
from sidecar.models import embeddings
from sidecar.models.local import LocalEmbedder
from sidecar.operations import OPERATIONS
from sidecar.operations.invoke import invoke
from sidecar.runtime.process import open_runtime
from sidecar.settings import DEFAULT_MODEL, Settings
from sidecar.telemetry import configure_logging
from sidecar.text.passages import PASSAGE_BYTES

TIMED_TEXTS = 60
LANGUAGES = ("English", "German", "Spanish")
# Model-written notes, each with a question that it answers in each of the languages.
NOTES = {
    "Passwords must be at least twelve characters long.": (
        "How short can a password be?",
        "Wie kurz darf ein Kennwort sein?",
        "¿Qué tan corta puede ser una contraseña?",
    ),
    "We never release on Fridays, because nobody is on call at the weekend.": (
        "On which day should I avoid releasing?",
        "An welchem Tag soll ich nichts veröffentlichen?",
        "¿Qué día debo evitar publicar una versión?",
    ),
    "Invoices are rounded to whole cents only after tax is added.": (
        "When do we round the amounts on a bill?",
        "Wann runden wir die Beträge einer Rechnung?",
        "¿Cuándo redondeamos los importes de una factura?",
    ),
    "Deleted accounts can be restored for thirty days.": (
        "Can a customer get a removed account back?",
        "Kann ein Kunde ein gelöschtes Konto zurückbekommen?",
        "¿Puede un cliente recuperar una cuenta eliminada?",
    ),
    "Uploaded pictures larger than five megabytes are rejected.": (
        "How big may an uploaded image be?",
        "Wie groß darf ein hochgeladenes Bild sein?",
        "¿Qué tamaño puede tener una imagen subida?",
    ),
    "The build machine ran out of disk space because old logs were never removed.": (
        "Why was the disk full?",
        "Warum war die Festplatte voll?",
        "¿Por qué estaba lleno el disco?",
    ),
    "Every change needs approval from two colleagues before it is merged.": (
        "How many people have to approve my change?",
        "Wie viele Leute müssen meiner Änderung zustimmen?",
        "¿Cuántas personas tienen que aprobar mi cambio?",
    ),
    "A failed payment is tried again three times, an hour apart.": (
        "What happens when a payment does not go through?",
        "Was passiert, wenn eine Zahlung nicht durchgeht?",
        "¿Qué pasa cuando un pago no se completa?",
    ),
    "The database is backed up every night at two o'clock.": (
        "How often is our data backed up?",
        "Wie oft werden unsere Daten gesichert?",
        "¿Cada cuánto se hace una copia de seguridad de los datos?",
    ),
    "Shipping is free for orders above fifty euros.": (
        "When does delivery cost nothing?",
        "Wann kostet die Lieferung nichts?",
        "¿Cuándo no cuesta nada la entrega?",
    ),
    "Users are signed out after twenty minutes without activity.": (
        "How long until an idle user is logged out?",
        "Nach welcher Zeit wird ein untätiger Benutzer abgemeldet?",
        "¿Cuánto tarda en cerrarse la sesión de un usuario inactivo?",
    ),
    "The home page was slow because the fonts were loaded twice.": (
        "Why did the front page take so long to load?",
        "Warum hat die Startseite so lange geladen?",
        "¿Por qué tardaba tanto en cargar la página de inicio?",
    ),
}
NOTES_PROJECT = {
    "name": "notes",
    "memories": [{"id": str(n), "title": "Note", "content": note} for n, note in enumerate(NOTES)],
}


async def quality(model: str, db: Path, projects: list[dict]) -> list[str]:
    async with open_runtime(Settings(db_path=db, embedding_model=model)) as runtime:

        async def call(name, project, **arguments):
            return await invoke(runtime, OPERATIONS[name], LOCAL, {"project": project["name"]}, arguments)

        async def search(project, query):
            found = await call("search", project, query=query, types=["events"], limit=K)
            check_model()
            return [hit["id"] for hit in found]

        def check_model():
            # Search would carry on with keywords alone, and the score would not be this model's.
            if runtime.services.embeddings.status != "ready":
                raise RuntimeError(f"The model is not in use: {runtime.services.embeddings.describe()}")

        await runtime.services.embeddings.start(patience=300)
        check_model()
        for project in (*projects, NOTES_PROJECT):
            if not (await call("stats", project))["total"]:
                items = [{"type": "event", "data": {"type": "note", **memory}} for memory in project["memories"]]
                for start in range(0, len(items), 200):
                    await call("store_batch", project, items=items[start : start + 200])
            # Until the background work starts, a search first embeds what its project has pending.
            while (await call("stats", project))["pending"]:
                await search(project, "anything")

        async with runtime.background(working=False):
            grades = [grade(await search(p, q["query"]), set(q["evidence"])) for p in projects for q in p["queries"]]
            unrelated = [not await search(p, english) for p in projects for english, *_ in NOTES.values()]
            first = [
                sum([(await search(NOTES_PROJECT, query))[:1] == [str(n)] for n, query in enumerate(queries)])
                for queries in zip(*NOTES.values(), strict=True)
            ]
    scores = [f"{statistics.fmean(column):.3f}" for column in zip(*grades, strict=True)]
    return [*scores, f"{sum(unrelated)} of {len(unrelated)}", ", ".join(map(str, first))]


def speed(models: list[str], projects: list[dict]) -> list[list[str]]:
    """Median time. The models take turns on each text, so that a busy machine affects them alike."""
    queries = [query["query"] for project in projects for query in project["queries"]]
    prose = " ".join(memory["content"] for project in projects for memory in project["memories"]).encode()
    passages = [prose[at : at + PASSAGE_BYTES].decode(errors="ignore") for at in range(0, len(prose), PASSAGE_BYTES)]
    embedders, columns = [LocalEmbedder(model) for model in models], []
    for texts, embed in ((queries, "query"), (passages, "passage")):
        times = [[] for _ in embedders]
        for text in texts[:: max(len(texts) // TIMED_TEXTS, 1)]:
            for embedder, own in zip(embedders, times, strict=True):
                began = time.perf_counter()
                getattr(embedder.model, embed)(text)
                own.append((time.perf_counter() - began) * 1000)
        medians = [statistics.median(own) for own in times]
        columns.append([f"{ms:.1f} ({ms / medians[0]:.1f}x)" for ms in medians])
    return [list(row) for row in zip(*columns, strict=True)]


def idle_mb(model: str) -> float:
    with serve(AGENTMEM_EMBEDDING_MODEL=model) as server:
        time.sleep(5)  # for the work that follows a start
        return server.resident_mb()


def main(keep: Path, labelled: Path, folders: list[Path]) -> None:
    projects = json.loads(gzip.decompress(labelled.read_bytes()))["projects"]
    models = [DEFAULT_MODEL, *(str(folder.resolve()) for folder in folders)]
    keep.mkdir(parents=True, exist_ok=True)
    print(machine())
    print(
        f"| Model | Recall@{K} | nDCG@{K} | Unrelated questions that find nothing "
        f"| Right note first, of {len(NOTES)}: {', '.join(LANGUAGES)} | Query, ms | Passage, ms | Idle, MB |"
    )
    print("|---" * 8 + "|")
    for model, times in zip(models, speed(models, projects), strict=True):
        name = Path(model).name
        # On a busy machine a query can miss the usual deadline, which says nothing about the model's quality.
        with mock.patch.object(embeddings, "QUERY_SECONDS", 60):
            scores = asyncio.run(quality(model, keep / f"{name}.db", projects))
        print(f"| {' | '.join([name, *scores, *times])} | {idle_mb(model):.0f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--keep", type=Path, required=True, help="a folder for the databases")
    parser.add_argument("set", type=Path)
    parser.add_argument("folders", type=Path, nargs="*")
    args = parser.parse_args()
    configure_logging("warning")
    main(args.keep, args.set, args.folders)

"""The view of an import."""

from sidecar.cli.display.parts import View, counted, fields, indented, plain
from sidecar.text.values import Json


def reasons(result: Json) -> list[str]:
    """Why things were skipped: by count for another tool's store, and otherwise one by one."""
    if "skipped_by_reason" in result:
        return [f"{count:,} skipped: {reason}" for reason, count in result["skipped_by_reason"].items()]
    rest = [f"and {result['more_skipped']:,} more"] if "more_skipped" in result else []
    return [*(f"Skipped {each['path']}: {each['reason']}" for each in result["skipped"]), *rest]


def result(done: Json) -> View:
    if "added" not in done:  # transcripts are counted in other terms
        yield from fields(done)
        return
    source = f"{counted(done['records'], 'record')} of {done['format']}" if "records" in done else done["format"]
    verb = " would be" if done.get("dry_run") else ""
    counts = f"{done['added']:,}{verb} added, {done['updated']:,} updated, {done['unchanged']:,} already here"
    yield plain(f"Read {source}: {counts}.", "bold")
    notes = [*reasons(done), *(f"Renamed {each['from']} to {each['to']}" for each in done["renamed"])]
    if done["redacted"]:
        notes.append(f"{done['redacted']:,} redacted, to take secrets out")
    yield from (indented(plain(note)) for note in notes)
    for warning in done.get("warnings", ()):
        yield plain(f"Warning: {warning}", "yellow")
    if done.get("sample"):
        yield plain("\nThe first of them:")
        yield from fields(done["sample"], 2)
    if done.get("dry_run"):
        yield plain("\nThis was a dry run, so nothing was stored.")

"""Views of setting up: what `up` and `join` did, an invitation, and the doctor's checks."""

from collections.abc import Iterator

from rich.table import Table

from sidecar.cli.display.importing import reasons
from sidecar.cli.display.parts import View, copyable, counted, indented, plain, spelled
from sidecar.text.values import Json

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "error": ("✗", "red")}
_SERVER = {"started": "Started at", "restarted": "Restarted at", "running": "Already running at", "remote": "Using"}
_RETURNS = {
    "systemd": "systemd starts it when you log in.",
    "launchd": "launchd starts it when you log in.",
    "hooks": "After a restart, your agent's hooks start it again.",
}

_Line = tuple[str, str, str]  # the status, the subject and the text


def _checklist(lines: Iterator[_Line]) -> Table:
    grid = Table.grid(padding=(0, 1))
    for is_label in (True, True, False):
        grid.add_column(no_wrap=is_label, overflow="fold")
    for status, subject, text in lines:
        grid.add_row(plain(*_MARKS[status]), plain(subject, "bold"), plain(text))
    return grid


def _imported(subject: str, noun: str, result: Json, source: str = "") -> _Line:
    if "error" in result:
        return "warning", subject, result["error"]
    if changed := result["added"] + result["updated"]:
        return "ok", subject, "\n".join([f"Imported {counted(changed, noun)}{source}.", *reasons(result)])
    return "ok", subject, "Nothing new." if result["unchanged"] else "\n".join(reasons(result)) or "None found."


def _done(report: Json) -> Iterator[_Line]:
    server = report["server"]
    yield "ok", "Server", f"{_SERVER[server['status']]} {server['url']}. {_RETURNS.get(server.get('started_by'), '')}"
    if "note" in server:
        yield "warning", "Service", server["note"]
    name = "Known by your key's label" if report["name"].startswith("key:") else report["name"]
    yield "ok", "You", f"{name}. {report['capture']['meaning']}"
    if report["project"]:
        yield "ok", "Project", f"This repository is linked to {report['project']}."
    for name, host in report["hosts"].items():
        if "error" not in host:
            yield "ok", name, "Already attached." if host["status"] == "unchanged" else "Attached."
    if imported := report.get("imported"):
        yield _imported("History", "commit", imported["commits"])
        files = imported["documents"]["files"]
        named = ", ".join(files) if len(files) < 4 else counted(len(files), "file")
        yield _imported("Files", "section", imported["documents"], f" from {named}")
    for tool in report.get("other_tools", ()):
        if "imported" in tool:
            yield _imported(tool["product"], "record", tool["imported"])
    if trip := report["round_trip"]:
        worked = "Stored a memory as an agent would, and found it." if trip.get("wrote") else "An agent's search works."
        yield ("ok", "Check", worked) if trip["ok"] else ("error", "Check", trip["error"])


def report(done: Json) -> View:
    yield _checklist(_done(done))
    for tool in done.get("other_tools", ()):
        if "imported" not in tool:
            yield plain(f"\n{tool['product']} has memories on this machine. To share them with this project:")
            yield copyable(f"  {tool['command']}")
    if done["todo"]:
        yield plain("\nNext:", "bold")
        yield from (indented(plain(f"- {step}")) for step in done["todo"])
    yield plain("\nThe console (this link works once, for five minutes; `agentmem console` makes another):")
    yield copyable(f"  {done['console']}")


def stopped(reply: Json) -> View:
    if reply["still_answers"]:
        yield plain(f"A server that `up` did not start is still running at {reply['url']}. Stop it where it runs.")
    elif reply["stopped"]:
        yield plain("Stopped. Your memories are kept, and `agentmem up` starts it again.")
        yield plain("Until then hooks hold on to what they capture. `agentmem uninstall` detaches them.", "dim")
    else:
        yield plain("No server of `agentmem up` is running.")


def invitation(reply: Json) -> View:
    yield plain(f"Send {reply['name']} this line, to run in their clone of the repository:\n")
    yield copyable(f"  {reply['command']}")
    projects, until = spelled(reply["projects"]), spelled(reply["expires_at"])
    yield plain(f"\nIt works once, until {until}, and gives the {reply['role']} role on {projects}.")


def checks(reply: Json) -> View:
    def line(check: Json) -> _Line:
        source = f" (from {check['source']})" if check.get("source") else ""
        return check["status"], check["check"], "\n".join(filter(None, [check["detail"] + source, check.get("fix")]))

    yield _checklist(map(line, reply["checks"]))

"""The list of commands in `--help`, grouped by task, and the example that each common command shows."""

import click

GROUPS = {
    "Get started": {
        "up": "Give this repository memory, with a server on this machine",
        "invite": "Print the line that a teammate runs to join",
        "join": "Accept an invitation",
        "console": "Make a link to the console",
        "doctor": "Find what is wrong, and how to fix it",
        "down": "Stop the server that `up` started",
    },
    "Every day": {
        "remember": "Save a decision, rule or preference",
        "search": "Find what the team knows",
        "log": "Show what was learned lately",
        "why": "Show what the last session was given, and why",
        "get": "Read one memory in full",
        "update": "Correct a memory",
        "forget": "Take a memory back",
        "state": "Read or replace the scratchpad",
    },
    "Bring in and take out": {
        "import": "Import documents, git history or another tool's memories",
        "export": "Export as Markdown, JSON Lines or AGENTS.md",
        "learn": "Learn from your past sessions",
        "review": "Decide what waits in the inbox",
        "undo": "Take back what a session wrote",
    },
}
EXAMPLES = {
    "up": "up",
    "invite": "invite Bob",
    "join": "join https://memory.example.com ami_0123...",
    "console": "console",
    "doctor": "doctor",
    "down": "down",
    "remember": 'remember "We never log phone numbers"',
    "search": "search how do we round invoices",
    "log": "log --show=rules",
    "why": "why",
    "get": "get note-4f1c9be207 --history",
    "update": """update note-4f1c9be207 '{"pinned": true}'""",
    "forget": "forget note-4f1c9be207",
    "state": 'state "Moving invoices to the new schema"',
    "import": "import docs/",
    "export": "export --target=memories/",
    "learn": "learn --dry-run",
    "review": "review list",
    "review list": "review list --kind=conflict",
    "undo": "undo --session=7c1e --dry-run",
    "context": "context add resumable uploads",
    "recall": """recall --type=events --filters='{"type": "decision"}'""",
    "store": """store --type=fact '{"key": "api-port", "content": "The API listens on 8080."}'""",
    "install": "install --url=https://memory.example.com --key=am_...",
    "key create": "key create --label=ci --projects=acme-shop --role=read",
    "set-policy": "set-policy --share=review",
    "backup": "backup backups/",
    "completion": "completion bash >> ~/.bashrc",
}
# The rest are listed by name. A command that is in no list is shown under the last heading.
NAMES = {
    "Memories, for scripts": "store store-batch recall context session get-state set-state archive unforget bulk "
    "skill-feedback export-markdown sync",
    "Sessions": "sessions timeline preview get-session end-session",
    "Agents on this machine": "install uninstall link status completion mcp hook",
    "Projects and people": "projects people stats whoami key grant get-policy set-policy audit delete-project",
    "Running a server": "serve worker job backup restore migrate copy-to-postgres get-llm set-llm test-llm "
    "get-server-policy set-server-policy server-audit version",
    "Used by hooks and the console": "",
}


def write_commands(names: list[str], formatter: click.HelpFormatter) -> None:
    left = dict.fromkeys(names)
    for heading, summaries in GROUPS.items():
        with formatter.section(heading):
            formatter.write_dl([(name, summary) for name, summary in summaries.items() if not left.pop(name)])
    with formatter.section("Examples"):
        for name in ("up", "remember", "search", "invite"):
            formatter.write_text(f"agentmem {EXAMPLES[name]}")
    for heading, listed in NAMES.items():
        with formatter.section(heading):
            # Non-breaking hyphens, or a name could be split between two lines.
            shown = [name.replace("-", "\u2011") for name in listed.split() or list(left) if not left.pop(name)]
            indent = " " * formatter.current_indent
            text = click.wrap_text(", ".join(shown), formatter.width, indent, indent)
            formatter.write(text.replace("\u2011", "-") + "\n")


def with_example(name: str, command: click.Command) -> click.Command:
    if name in EXAMPLES:
        command.epilog = f"\b\nExample: agentmem {EXAMPLES[name]}"
    return command

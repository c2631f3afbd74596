"""Runs Claude Code against a model that stores a memory, searches for it and stops.

Usage: tool_round_trip.py COMMAND...
"""

import json
import os
import subprocess
import sys

from mock_model import Call, Request, serve

NOTE = {"type": "decision", "title": "Release day", "content": "Releases ship on Tuesdays."}
CALLS = [
    Call("mcp__agentmem__store", {"type": "event", "data": NOTE}),
    Call("mcp__agentmem__search", {"query": "when do we ship"}),
]


def script(request: Request) -> Call | str:
    turn = len(request.results)
    return CALLS[turn] if turn < len(CALLS) else "Done."


def main() -> None:
    with serve(script) as (url, requests):
        model = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"}
        subprocess.run(sys.argv[1:], env=os.environ | model, check=True, timeout=120)

    results = requests[-1].results if requests else []
    if len(results) != len(CALLS) or any(result.get("is_error") for result in results):
        sys.exit(f"The tool calls did not all succeed: {results}")
    if NOTE["content"] not in json.dumps(results[-1]):
        sys.exit(f"The model was not shown the memory that it stored: {results[-1]}")
    print("The model stored a memory and was shown it again.")


if __name__ == "__main__":
    main()

"""Measures a whole hook process, with its round trip, against an interpreter that does nothing.

.venv/bin/python tests/bench/hook.py
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import AGENTMEM, machine, serve

MOST_TIMES = 8
RUNS = 25
MEMORIES = 200


def payloads(run: int) -> dict[str, dict[str, object]]:
    return {
        "start": {"hook_event_name": "SessionStart", "source": "startup"},
        "prompt": {"hook_event_name": "UserPromptSubmit", "prompt": f"Why does service {run} retry its payments?"},
        "command": {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": f"make t{run}"}},
        "reply": {"hook_event_name": "Stop", "last_assistant_message": f"Service {run} retries after a time-out."},
    }


def main() -> None:
    times: dict[str, list[float]] = {}
    with serve() as server, tempfile.TemporaryDirectory() as home:
        for number in range(MEMORIES):
            data = {"type": "decision", "title": f"Service {number}", "content": f"It retries payments {number} times."}
            server.call("/v1/projects/bench/store", {"type": "event", "data": data})
        while server.call("/v1/projects/bench/stats")["pending"]:
            time.sleep(0.1)
        url = f"http://127.0.0.1:{server.port}"
        env = {"HOME": home, "AGENTMEM_URL": url, "AGENTMEM_API_KEY": server.key, "AGENTMEM_PROJECT": "bench"}

        def measure(name: str, command: list[str], payload: object) -> None:
            began = time.perf_counter()
            subprocess.run(command, input=json.dumps(payload).encode(), env=env, capture_output=True, check=True)
            times.setdefault(name, []).append(time.perf_counter() - began)

        for run in range(RUNS):
            measure("pass", [sys.executable, "-c", "pass"], None)
            for name, payload in payloads(run).items():
                measure(name, [str(AGENTMEM), "hook", "claude-code"], payload | {"session_id": f"s{run}", "cwd": home})
                if error := json.loads(Path(home, ".agentmem/status/claude-code.json").read_text())["last_error"]:
                    sys.exit(f"The hook failed: {error}")
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    print(machine())
    for name, median in medians.items():
        print(f"{name}: {median * 1000:.1f} ms, {median / medians['pass']:.1f} times")
    if max(medians.values()) > MOST_TIMES * medians["pass"]:
        sys.exit(f"A hook took more than {MOST_TIMES} times as long as `python -c pass`")


if __name__ == "__main__":
    main()

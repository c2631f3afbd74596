"""The main job against a running server: store memories, then find one by meaning alone.

Only the standard library is used, so that the checks test an installation without adding to it.
"""

import argparse
import http.client
import json
import sys
import time
from collections.abc import Callable
from typing import Any

NOTES = {
    "Standby": "The standby database lives in Oslo.",
    "Invoices": "Invoices are rounded half-even.",
    "Icons": "Toolbar icons are drawn on a 16 pixel grid.",
}
# It shares no word with its answer, so keyword search alone cannot pass.
QUESTION, ANSWER = "where is our failover replica", "Standby"


def call(port: int, key: str, path: str, body: object = None, agent: str = "") -> tuple[int, Any]:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    headers = {"Content-Type": "application/json", "Accept": "application/json"}
    if key:
        headers["Authorization"] = f"Bearer {key}"
    if agent:
        headers["X-Agent"] = agent
    try:
        if body is None:
            connection.request("GET", path, headers=headers)
        else:
            connection.request("POST", path, json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, json.load(response)
    finally:
        connection.close()


def wait_until(what: str, done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        try:
            if done():
                return
        except ConnectionError:
            pass
        time.sleep(0.2)
    sys.exit(f"Timed out waiting for {what}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("key")
    parser.add_argument("project")
    parser.add_argument("--stored", action="store_true", help="search only: an earlier run stored the notes")
    args = parser.parse_args()
    project = f"/v1/projects/{args.project}"

    def ask(path: str, body: object = None) -> Any:
        status, reply = call(args.port, args.key, path, body)
        if status >= 300:
            sys.exit(f"{path} answered {status}: {reply}")
        return reply

    def model_is_ready() -> bool:
        embeddings = ask("/ready")["embeddings"]
        if embeddings["status"] in ("off", "failed"):
            sys.exit(f"The model is not in use: {embeddings}")
        return embeddings["status"] == "ready"

    wait_until("the model", model_is_ready)
    if (status := call(args.port, "", f"{project}/stats")[0]) != 401:
        sys.exit(f"A request with no key got {status}, not 401")

    if not args.stored:
        for title, content in NOTES.items():
            data = {"type": "finding", "title": title, "content": content}
            ask(f"{project}/store", {"type": "event", "data": data})
    wait_until("the vectors", lambda: not ask(f"{project}/stats")["pending"])

    params = {"name": "search", "arguments": {"query": QUESTION}}
    tool = ask("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    answers = {
        "REST": ask(f"{project}/search", {"query": QUESTION}),
        "MCP": json.loads(tool["result"]["content"][0]["text"]),
    }
    for way, hits in answers.items():
        if not hits or hits[0]["title"] != ANSWER:
            sys.exit(f"{way} did not rank {ANSWER!r} first: {hits}")
    print("Found by meaning, over REST and MCP.")


if __name__ == "__main__":
    main()

"""The greeting of deploy/run: a first key if there is none, and how to connect."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

from sidecar import settings
from sidecar.errors import Invalid

AGENTMEM = Path(sys.executable).with_name("agentmem")


def agentmem(*args: str) -> str:
    # Keys belong in the database about to be served, even if this user is a client of another server.
    done = subprocess.run([AGENTMEM, *args], env=os.environ | {"AGENTMEM_URL": ""}, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout.decode().strip()


def main() -> None:
    try:
        config = settings.load()
    except Invalid as error:
        sys.exit(f"Error: {error}")
    project = config.project or "demo"
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(config.host, config.host)
    url = f"http://[{host}]:{config.port}" if ":" in host else f"http://{host}:{config.port}"

    create = ["key", "create", "--label=first", f"--projects={project}"]
    if json.loads(agentmem("key", "list")):
        print("Put one of your keys in AGENTMEM_API_KEY. To make another:\n")
        print(f"  {shlex.join([str(AGENTMEM), *create]).replace('=first', '=another', 1)}")
    else:
        key = agentmem(*create)
        print(f"Your first key, for the project {project}. It is shown only once:\n")
        print(f"  export AGENTMEM_API_KEY={key}")

    session = f"{url}/v1/projects/{quote(project, safe='')}/session?format=compact"
    cursor = {"url": f"{url}/mcp", "headers": {"Authorization": "Bearer ${env:AGENTMEM_API_KEY}"}}
    print(f"""
Try it:

  curl -sS -H "Authorization: Bearer $AGENTMEM_API_KEY" '{session}'

Claude Code:

  claude mcp add --scope user --transport http agentmem {shlex.quote(f"{url}/mcp")} \\
    --header 'Authorization: Bearer ${{AGENTMEM_API_KEY}}'

Cursor, in ~/.cursor/mcp.json:

  {json.dumps({"mcpServers": {"agentmem": cursor}})}

Starting the server on {url}. Ctrl-C stops it.""")


if __name__ == "__main__":
    main()

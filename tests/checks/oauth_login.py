"""Runs a program's login command in a terminal, and plays the person: it consents, and pastes the address back.

Usage: oauth_login.py SERVER_URL PROJECT COMMAND..., with the person's key in PERSON_KEY.
"""

import os
import pty
import re
import signal
import subprocess
import sys
import termios
from contextlib import suppress
from urllib.parse import parse_qsl

import httpx2


def consent(server: str, project: str, key: str, address: str) -> str:
    with httpx2.Client(base_url=server, headers={"X-Agentmem-Console": "1"}, trust_env=False) as browser:
        asked = dict(parse_qsl(browser.get(address).headers["location"].partition("?")[2]))
        browser.post("/admin/signin", json={"key": key}).raise_for_status()
        answer = asked | {"allow": True, "project": project, "role": "write"}
        return browser.post("/admin/consent", json=answer).raise_for_status().json()["go_to"]


def main() -> None:
    server, project, *command = sys.argv[1:]
    key, (ours, theirs) = os.environ.pop("PERSON_KEY"), pty.openpty()
    termios.tcsetwinsize(theirs, (40, 2000))  # so wide that the address is not wrapped
    signal.alarm(90)
    shown, has_answered = b"", False
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as program:
        os.close(theirs)
        with suppress(OSError):  # Linux ends a terminal with EIO
            while more := os.read(ours, 4096):
                shown += more
                address = re.search(re.escape(server.encode()) + rb"/authorize\?[!-~]+(?=[^!-~])", shown)
                if address and not has_answered:
                    has_answered = True
                    os.write(ours, consent(server, project, key, address[0].decode()).encode())
                    os.write(ours, b"\r")
    if program.returncode or not has_answered:
        sys.exit(f"The login failed:\n{shown.decode(errors='replace')}")
    print("Signed in.")


if __name__ == "__main__":
    main()

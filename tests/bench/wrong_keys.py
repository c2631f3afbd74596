"""What a flood of wrong keys costs a valid caller, next to an equal flood of the constant route.

.venv/bin/python tests/bench/wrong_keys.py
"""

import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from common import PROJECT, load, machine, serve

SECONDS = 5
CONNECTIONS = 16


def main() -> None:
    print(f"{machine()}; a flood is {CONNECTIONS} connections for {SECONDS} s")
    with serve() as server, ThreadPoolExecutor(1) as pool:
        valid = server.wire(f"{PROJECT}/state")
        real_id = server.key.split("_")[1]

        def wrong(id_: str) -> bytes:
            return replace(server, key=f"am_{id_}_{secrets.token_hex(32)}").wire(f"{PROJECT}/state")

        floods: dict[str, tuple[Callable[[], bytes], str]] = {
            "GET /health": (lambda: server.wire("/health"), "200"),
            "unknown ids": (lambda: wrong(secrets.token_hex(6)), "401"),
            "wrong secrets": (lambda: wrong(real_id), "401"),
        }
        quiet = load(server.port, lambda: valid, connections=1, seconds=2)
        print(f"{'no flood':<14} valid p50 {quiet.percentile_ms(50):5.1f} ms, {server.resident_mb():.0f} MB")
        for name, (request, status) in floods.items():
            flood = pool.submit(load, server.port, request, connections=CONNECTIONS, seconds=SECONDS, expect=status)
            beside = load(server.port, lambda: valid, connections=1, seconds=SECONDS)
            print(
                f"{name:<14} valid p50 {beside.percentile_ms(50):5.1f} ms, {server.resident_mb():.0f} MB, "
                f"flood {flood.result().rate:.0f} a second"
            )


if __name__ == "__main__":
    main()

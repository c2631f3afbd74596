"""A caller of the MCP endpoint."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable
from contextlib import ExitStack
from typing import Any

import httpx2

from support.network import HTTP_OPTIONS

MCP_MODES = ("auto", "legacy")


class Mcp:
    """The SDK's client over a real socket, behind a blocking interface."""

    def __init__(self, url: str, headers: dict[str, str], mode: str) -> None:
        self._url, self._headers, self._mode = url, headers, mode

    def __enter__(self) -> Mcp:
        # Importing the SDK takes over a second, which a run without MCP tests need not pay.
        from anyio.from_thread import start_blocking_portal
        from mcp import Client as SdkClient
        from mcp.client.streamable_http import streamable_http_client

        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            http = httpx2.AsyncClient(headers=self._headers, **HTTP_OPTIONS)
            stack.enter_context(self._portal.wrap_async_context_manager(http))
            sdk = SdkClient(streamable_http_client(self._url, http_client=http), mode=self._mode)
            self.sdk = stack.enter_context(self._portal.wrap_async_context_manager(sdk))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        # The SDK would wrap a failed assertion in exception groups, so it is not told of one.
        self._stack.close()

    def _run(self, call: Awaitable[Any]) -> Any:
        return self._portal.call(asyncio.wait_for, call, 60)

    def tools(self) -> dict[str, Any]:
        return {tool.name: tool for tool in self._run(self.sdk.list_tools()).tools}

    def attempt(self, tool: str, /, **arguments: Any) -> tuple[bool, str]:
        """Whether the call failed, and its one block of text."""
        result = self._run(self.sdk.call_tool(tool, arguments))
        (block,) = result.content
        return bool(result.is_error), block.text

    def text(self, tool: str, /, **arguments: Any) -> str:
        failed, text = self.attempt(tool, **arguments)
        assert not failed, text
        return text

    def call(self, tool: str, /, **arguments: Any) -> Any:
        return json.loads(self.text(tool, **arguments))

    def error(self, tool: str, /, **arguments: Any) -> str:
        failed, text = self.attempt(tool, **arguments)
        assert failed, text[:500]
        assert "Traceback" not in text
        return text


def rpc(method: str, **params: Any) -> dict[str, Any]:
    """A JSON-RPC request, for what the SDK's client hides or cannot send."""
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}

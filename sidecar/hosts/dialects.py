"""What each host sends to a hook, and what it wants back."""

import json
import os

from sidecar.client.home import Json
from sidecar.hosts import calls, outcomes, paths, transcripts
from sidecar.hosts.calls import first, listed

PLUGINS = ("opencode", "hermes", "openclaw")
# For each host, the events (by our names) at which it passes a hook's output to the model.
_SHOWS = {
    "claude-code": ("start", "subagent", "prompt", "tool", "failure"),
    "codex": ("start", "subagent", "prompt", "tool"),
    "copilot": ("start", "prompt", "tool"),
    "cursor": ("start", "prompt", "tool"),
    "gemini": ("start", "prompt", "tool"),
    "grok": ("tool",),
    "antigravity": ("invocation",),
}
HOSTS = (*_SHOWS, *PLUGINS)
# These hosts show their user a hook's `systemMessage` at these events, without giving the model another turn.
_NOTIFYING_HOSTS = ("claude-code", "codex", "gemini")
_NOTIFYING_MOMENTS = ("start", "prompt", "tool", "failure", "reply")
# Gemini's PreCompress is absent: it fires before every model call, compacted or not.
_MOMENTS = {
    "sessionstart": "start",
    "subagentstart": "subagent",
    "userpromptsubmit": "prompt",
    "userpromptsubmitted": "prompt",
    "beforesubmitprompt": "prompt",
    "beforeagent": "prompt",
    "preinvocation": "invocation",
    "pretooluse": "before tool",
    "beforetool": "before tool",
    "posttooluse": "tool",
    "aftertool": "tool",
    "posttoolusefailure": "failure",
    "aftershellexecution": "shell",
    "afterfileedit": "edit",
    "stop": "reply",
    "agentstop": "reply",
    "afteragent": "reply",
    "afteragentresponse": "reply",
    "precompact": "compact",
    "postcompact": "compact",
    "sessionend": "end",
}


class HookCall:
    """One call of a hook."""

    def __init__(self, host: str, event: str, payload: Json) -> None:
        self.host = _real_host(host, payload)
        self._payload = payload
        self._transcript = first(payload, "transcript_path", "transcriptPath")
        self._event = first(payload, "hook_event_name", "hookEventName") or event
        self._moment = _MOMENTS.get(self._event.lower().replace("_", ""), "")
        self.session = first(payload, "session", "conversation_id", "conversationId", "session_id", "sessionId")
        self.inject = payload.get("inject") is True if host in PLUGINS else self._moment in _SHOWS[self.host]
        self._subagent = first(payload, "agent_id")
        self.notify = self.host in _NOTIFYING_HOSTS and self._moment in _NOTIFYING_MOMENTS and not self._subagent
        # Whether the host is about to call one of our tools. Some hosts ignore the matcher that asks for only those.
        self.calls_us = self._moment == "before tool" and "agentmem" in first(payload, "tool_name")
        self.call_id = first(payload, "tool_use_id") if self.calls_us else ""

    @property
    def folders(self) -> list[str]:
        """Where the work may have happened, likeliest first."""
        payload = self._payload
        cwd = paths.native(first(payload, "cwd", "workspaceRoot"))
        given = listed(payload, "workspace_roots", "workspacePaths")
        if not (roots := [paths.native(each) for each in given if each and isinstance(each, str)]):
            # These two run hooks in their own settings folder.
            return [cwd] if cwd else [] if self.host in ("antigravity", "cursor") else [os.getcwd()]
        # Cursor's `cwd` is sometimes its settings folder or the user's home.
        if _root_of(cwd, roots):
            return [cwd]
        call = payload | calls.as_object(payload.get("toolCall"), "")
        arguments = payload | calls.as_object(call.get("tool_input") or call.get("args"), "")
        file = paths.native(first(arguments, "file_path", "path", "target_file", "TargetFile", "AbsolutePath"))
        return [root] if (root := _root_of(file, roots)) else roots

    def events(self) -> list[Json]:
        return [each | {"subagent": self._subagent} if self._subagent else each for each in self._events()]

    def _events(self) -> list[Json]:
        payload = self._payload
        if self.host in PLUGINS:
            return [outcomes.checked(each) for each in listed(payload, "events")[-1000:] if isinstance(each, dict)]
        match self._moment:
            case "start" | "end":
                return [{"kind": self._moment, "source": first(payload, "source")}]
            case "subagent" if self._subagent:
                # Codex sends the task as a prompt of its own.
                task = self.host == "claude-code" and transcripts.delegated_task(self._transcript, self._subagent)
                return [{"kind": "start"}, *([{"kind": "prompt", "text": task}] if task else [])]
            case "prompt":
                return [{"kind": "prompt", "text": first(payload, "prompt")}]
            case "compact":
                return [{"kind": "compact", "text": first(payload, "compact_summary")}]
            case "shell":
                return calls.observe("shell", payload, payload, None)
            case "edit":
                return calls.observe("edit", payload, None, None)
            case "tool" | "failure":
                return self._tool_call()
            case "reply":
                text = first(payload, "last_assistant_message", "lastAssistantMessage", "prompt_response", "text")
                if not text and self.host in ("copilot", "antigravity"):
                    text = transcripts.last_reply(self._transcript)
                return [{"kind": "reply", "text": text}] if text and payload.get("reason") != "shutdown" else []
            case "invocation":
                prompt = transcripts.last_turn(self._transcript).get("prompt")
                return [{"kind": "prompt", "text": prompt} if prompt else {"kind": "tool"}]
        return []

    def answer(self, text: str, message: str = "") -> str:
        """What to print, with a text for the model and a line for the user. Either may be empty."""
        if self.host in PLUGINS:
            return text
        if self.host == "antigravity":
            return json.dumps({"injectSteps": [{"ephemeralMessage": text}]} if text else {})
        if self.host == "cursor":
            going_on = {"continue": True} if self._moment == "prompt" else {}
            return json.dumps(going_on | ({"additional_context": text} if text else {}))
        fields: Json = {"systemMessage": message} if message and self.notify else {}
        if text:
            name = "PostToolUse" if self.host == "grok" else self._event
            fields["hookSpecificOutput"] = {"hookEventName": name, "additionalContext": text}
            # Copilot's CLI reads only the outer field and VS Code the inner one, while Codex refuses the outer.
            if self.host == "copilot":
                fields["additionalContext"] = text
        return json.dumps(fields) if fields else ""

    def _tool_call(self) -> list[Json]:
        payload = self._payload
        call = payload | calls.as_object(payload.get("toolCall"), "")
        given, result = (
            next((call[name] for name in names if call.get(name)), None)
            for names in (
                ("tool_input", "toolInput", "toolArgs", "args"),
                ("tool_response", "tool_result", "toolResult", "tool_output"),
            )
        )
        if self.host == "codex" and payload.get("tool_name") == "Bash" and isinstance(result, str | None):
            code = transcripts.exit_code(self._transcript, first(payload, "tool_use_id"))
            result = result if code is None else {"output": result, "exit_code": code}
        error = first(payload, "error", "error_message")
        # Claude Code has an event of its own for a failure, and Gemini gives an exit code only on failure.
        ok = False if error or self._moment == "failure" else self.host == "claude-code" or None
        name = first(call, "tool_name", "toolName", "name")
        events = calls.observe(name, given, error or result, ok, silence_is_ok=self.host == "gemini")
        for event in events:
            event["id"] = first(payload, "tool_use_id", "toolUseId")
        return events


def _root_of(path: str, roots: list[str]) -> str | None:
    """The innermost root that holds the path. Links are resolved, since macOS has both /tmp and /private/tmp."""
    if not os.path.isabs(path) or "\0" in path:
        return None
    real = os.path.realpath(path)
    return max((root for root in roots if paths.is_inside(real, os.path.realpath(root))), key=len, default=None)


def _real_host(named: str, payload: Json) -> str:
    """Grok, Cursor and VS Code also run the hooks that were installed for Claude Code, and Grok those for Cursor."""
    if named in ("claude-code", "cursor") and os.environ.get("GROK_HOOK_EVENT"):
        return "grok"
    if named != "claude-code" or ".claude" in first(payload, "transcript_path"):
        return "cursor" if named == "claude-code" and "cursor_version" in payload else named
    if "cursor_version" in payload or os.environ.get("CURSOR_VERSION"):
        return "cursor"
    is_vs_code = "hookEventName" in payload or "copilot-chat" in first(payload, "transcript_path")
    return "copilot" if is_vs_code else named

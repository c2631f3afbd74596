// Written by `agentmem install`, which replaces any edits.
import { execFile } from "node:child_process";

const [PROGRAM, ...ARGUMENTS] = ["agentmem"];

// Resolves to the text to inject. Never rejects: memory must not break the agent.
function hook(session, cwd, events, inject = false) {
  return new Promise((resolve) => {
    const options = { timeout: 5000, killSignal: "SIGKILL", windowsHide: true };
    const done = (error, output) => resolve(error ? "" : output.trim());
    const child = execFile(PROGRAM, [...ARGUMENTS, "hook", "openclaw"], options, done);
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify({ session, cwd, events, inject }));
  }).catch(() => "");
}

// Kept out of `register`, which runs several times in one process.
const briefed = new Set();

const sessionOf = (context) => context?.sessionId ?? context?.sessionKey;
const send = (context, events, inject) =>
  hook(sessionOf(context), context?.workspaceDir ?? process.cwd(), events, inject);

function textOf(message) {
  const content = message?.content ?? "";
  return Array.isArray(content) ? content.flatMap((part) => part.text ?? []).join("\n") : String(content);
}

export default {
  id: "agentmem",
  kind: "memory",
  register(api) {
    api.registerMemoryCapability({
      promptBuilder: () => ["Long-term memory is kept by agentmem. Use its tools to search it and to add to it."],
    });
    api.on("before_prompt_build", async (event, context) => {
      const start = briefed.has(sessionOf(context)) ? [] : [{ kind: "start", source: "startup" }];
      briefed.add(sessionOf(context));
      const text = await send(context, [...start, { kind: "prompt", text: event.prompt ?? "" }], true);
      return text ? { prependContext: text } : undefined;
    });
    api.on("agent_end", async (event, context) => {
      const text = textOf(event.messages?.findLast((message) => message.role === "assistant"));
      if (text && event.success) await send(context, [{ kind: "reply", id: event.runId, text }]);
    });
    api.on("before_compaction", async (_, context) => {
      briefed.delete(sessionOf(context));
      await send(context, [{ kind: "compact" }]);
    });
    api.on("session_end", async (_, context) => {
      briefed.delete(sessionOf(context));
      await send(context, [{ kind: "end" }]);
    });
  },
};

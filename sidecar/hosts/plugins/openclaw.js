// Written by `agentmem install`, which replaces any edits.
import { execFile } from "node:child_process";

const [PROGRAM, ...ARGUMENTS] = ["agentmem"];

/** @typedef {{kind: string, [field: string]: unknown}} Observation An event, as `agentmem hook` reads it. */
/** @typedef {{sessionId?: string, sessionKey?: string, workspaceDir?: string}} Context */
/** @typedef {{role?: string, content?: string | {text?: string}[], details?: {exitCode?: number}}} Message */
/** @typedef {{command?: string, background?: boolean, path?: string}} Params */
/** @typedef {{toolName: string, toolCallId?: string, params?: Params, result?: Message, error?: string}} ToolCall */
/** @typedef {ToolCall & {prompt?: string, messages?: Message[], success?: boolean, runId?: string}} HookEvent */
/**
 * @typedef {object} Api The part of OpenClaw's plugin API that is used here.
 * @property {(capability: {promptBuilder: () => string[]}) => void} registerMemoryCapability
 * @property {(name: string, handler: (event: HookEvent, context: Context) => Promise<unknown>) => void} on
 */

/**
 * Resolves to the text to inject. Never rejects: memory must not break the agent.
 * @param {string} session @param {string} cwd @param {Observation[]} events @returns {Promise<string>}
 */
function hook(session, cwd, events, inject = false) {
  return new Promise((resolve) => {
    /** @type {import("node:child_process").ExecFileOptionsWithStringEncoding} */
    const options = { encoding: "utf8", timeout: 5000, killSignal: "SIGKILL", windowsHide: true };
    /** @param {Error | null} error @param {string} output */
    const done = (error, output) => resolve(error ? "" : output.trim());
    const child = execFile(PROGRAM, [...ARGUMENTS, "hook", "openclaw"], options, done);
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify({ session, cwd, events, inject }));
  }).catch(() => "");
}

// Kept out of `register`, which runs several times in one process.
const briefed = new Set();
const folders = new Map(); // a tool call's context does not name one

/** @param {Context} context */
const sessionOf = (context) => context?.sessionId ?? context?.sessionKey;

/** @param {Context} context @param {Observation[]} events @param {boolean} [inject] */
function send(context, events, inject) {
  const session = sessionOf(context);
  if (context?.workspaceDir) folders.set(session, context.workspaceDir);
  return hook(session, folders.get(session) ?? process.cwd(), events, inject);
}

/** @param {Message | undefined} message */
function textOf(message) {
  const content = message?.content ?? "";
  return Array.isArray(content)
    ? content.flatMap((part) => part.text ?? /** @type {string[]} */ ([])).join("\n")
    : String(content);
}

/** @param {ToolCall} call @returns {Observation | undefined} */
function toolEvent({ toolName: tool, toolCallId: id, params, result, error }) {
  if (tool === "exec") {
    const exit = params?.background ? undefined : result?.details?.exitCode;
    const ok = error ? false : typeof exit === "number" ? exit === 0 : undefined;
    return { kind: "command", id, text: params?.command ?? "", ok, output: textOf(result) || error };
  }
  if (["read", "edit", "write"].includes(tool) && params?.path && !error) {
    return { kind: "file", id, path: params.path, edited: tool !== "read" };
  }
}

export default {
  id: "agentmem",
  kind: "memory",
  /** @param {Api} api */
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
    api.on("after_tool_call", async (call, context) => {
      const event = toolEvent(call);
      if (event) await send(context, [event]);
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
      folders.delete(sessionOf(context));
    });
  },
};

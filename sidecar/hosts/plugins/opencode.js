// Written by `agentmem install`, which replaces any edits.
import { execFile } from "node:child_process";

const [PROGRAM, ...ARGUMENTS] = ["agentmem"];

/** @typedef {{kind: string, [field: string]: unknown}} Observation An event, as `agentmem hook` reads it. */
/** @typedef {{tool: string, callID: string, sessionID: string, args?: {command?: string, filePath?: string}}} ToolCall */
/** @typedef {{output?: string, metadata?: {exit?: number}}} ToolResult */
/** @typedef {{id: string, sessionID: string, messageID: string, type: string, text?: string, synthetic?: boolean}} Part */
/** @typedef {{id: string, sessionID?: string, parentID?: string, role?: string}} Info A session or a message. */
/** @typedef {{type: string, properties?: {info?: Info, part?: Part, sessionID?: string}}} BusEvent */
/** @typedef {{source?: string, parent?: string, answering?: string, reply?: Observation}} Session */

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
    const child = execFile(PROGRAM, [...ARGUMENTS, "hook", "opencode"], options, done);
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify({ session, cwd, events, inject }));
  }).catch(() => "");
}

/** @param {ToolCall} call @param {ToolResult} result @returns {Observation | undefined} */
function toolEvent({ tool, callID: id, args }, result) {
  if (tool === "bash") {
    const exit = result?.metadata?.exit;
    const ok = typeof exit === "number" ? exit === 0 : undefined;
    return { kind: "command", id, text: args?.command ?? "", ok, output: result?.output };
  }
  if (["read", "edit", "write"].includes(tool) && args?.filePath) {
    return { kind: "file", id, path: args.filePath, edited: tool !== "read" };
  }
}

/** @param {{directory: string}} project */
export const Agentmem = async ({ directory }) => {
  /** @type {Map<string, Session>} */
  const sessions = new Map();
  /** @param {string} id */
  const state = (id) => sessions.get(id) ?? sessions.set(id, { source: "startup" }).get(id);
  // A subagent runs in a child session, but its events belong to the session that the user sees.
  /** @param {string} id @returns {string} */
  const rootOf = (id) => (state(id).parent ? rootOf(state(id).parent) : id);
  /** @param {string} id @param {Observation[]} events @param {boolean} [inject] */
  const send = (id, events, inject) => {
    const subagent = state(id).parent ? id : undefined;
    return hook(
      rootOf(id),
      directory,
      events.map((event) => ({ ...event, subagent })),
      inject,
    );
  };
  /** @param {string} id */
  const sendReply = (id) => {
    const { reply } = state(id);
    state(id).reply = undefined;
    return reply && send(id, [reply]);
  };

  return {
    /** @param {{sessionID: string}} input @param {{message: Info, parts: Part[]}} output */
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const session = state(sessionID);
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const prompt = { kind: "prompt", id: message.id, text: typed.map((part) => part.text).join("\n") };
      const start = session.source ? [{ kind: "start", source: session.source }] : [];
      session.source = undefined;
      const text = await send(sessionID, [...start, prompt], true);
      const id = `prt_${message.id.replace(/^msg_/, "")}agentmem`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },
    /** @param {ToolCall} call @param {ToolResult} result */
    "tool.execute.after": async (call, result) => {
      const event = toolEvent(call, result);
      if (event) await send(call.sessionID, [event]);
    },
    /** @param {{event: BusEvent}} input */
    event: async ({ event: { type, properties } }) => {
      const { info, part, sessionID } = properties ?? {};
      if (["session.created", "session.updated"].includes(type) && info?.parentID) {
        state(info.id).parent = info.parentID;
      } else if (type === "message.updated" && info?.role === "assistant") {
        state(info.sessionID).answering = info.id;
      } else if (type === "message.part.updated" && part?.type === "text") {
        const session = state(part.sessionID);
        if (part.messageID === session.answering) session.reply = { kind: "reply", id: part.id, text: part.text };
      } else if (type === "session.idle") {
        await sendReply(sessionID);
      } else if (type === "session.compacted") {
        state(sessionID).source = "compact";
        await send(sessionID, [{ kind: "compact" }]);
      }
    },
    dispose: async () => {
      for (const id of sessions.keys()) {
        await sendReply(id);
        if (!state(id).parent) await send(id, [{ kind: "end" }]);
      }
    },
  };
};

import { api, changed, given, governsServer, me, refresh } from "../api.js";
import { ask, badge, button, card, dialog, done, field, form, h, header, link, row, soft, table, warning, when } from "../ui.js";
import { installLine } from "./overview.js";

const split = (text) => text.split(/[,\n]/).map((part) => part.trim()).filter(Boolean);

function reveal({ key }) {
  const copy = navigator.clipboard && button("Copy the line", () => navigator.clipboard.writeText(installLine(key)), "primary");
  // Rotating the key that is signed in ends this session, so nothing is asked of the server until it has been copied.
  dialog("Your new key", soft("It is shown only now."), h("pre", key), h("p", "Attach agents with:"), h("pre", installLine(key)), row(copy)).addEventListener("close", refresh);
}

export async function keys() {
  const fields = [
    field("Label", "label", "", { required: true }),
    field("Projects", "projects", me.project, { required: true, placeholder: "a, b or *" }),
    field("Role", "role", "write", { options: ["read", "write", "admin"] }),
    field("Owner", "owner", "", { placeholder: "its own" }),
    field("Agent", "agent", "", { placeholder: "any" }),
    field("Expires", "expires", "", { placeholder: "never, or 90d" }),
  ];
  const create = (values) => api("create_key", { ...given(values), projects: split(values.projects) }).then(reveal);
  const ended = (key) => (key.revoked_at ? "revoked" : key.expires_at && Date.parse(key.expires_at) < Date.now() ? "expired" : "");
  const revoke = (key) => ask(`Revoke ${key.label}?`, warning("Whatever uses it stops working at once."), "Revoke", () => api("revoke_key", { id: key.id }).then(() => "Revoked."), "danger");
  const rotate = (key) => {
    const confirm = async () => {
      const made = await api("rotate_key", { id: key.id });
      box.close();
      reveal(made);
    };
    const box = dialog(`Rotate ${key.label}?`, form(warning("The old key stops working at once."), "Rotate", confirm, "danger"));
  };
  const columns = {
    Key: (key) => [key.label, soft(key.id)],
    Projects: (key) => key.projects.join(", "),
    Role: (key) => badge(key.role),
    Owner: (key) => key.owner,
    "Last use": (key) => when(key.used_at),
    Expires: (key) => when(key.expires_at),
    "": (key) => (ended(key) ? badge(ended(key), "bad") : row(button("Rotate", () => rotate(key)), button("Revoke", () => revoke(key), "danger"))),
  };
  return [header("Keys"), card("New key", form(fields, "Create key", create)), card(null, table(columns, (await api("list_keys")).reverse(), "No key yet."))];
}

export async function policy() {
  const now = await api("get_policy");
  const count = (label, name, min) => field(label, name, now[name], { type: "number", min, step: "any", required: true });
  const fields = [
    field("Hooks capture", "capture", now.capture, { options: ["turns", "tools", "off"] }),
    field("Share what is learned from conversations", "share", now.share, { options: ["notes", "review", "off"] }),
    field("Default visibility", "default_visibility", now.default_visibility, { options: ["shared", "owner", "agent", "session"] }),
    count("Days to keep captures", "capture_days", 1),
    count("Days to keep the expired", "retention_days", 0),
    count("LLM tokens a day", "llm_daily_tokens", 0),
    field("Excluded terms: a write that holds one is refused. One a line.", "excluded_terms", now.excluded_terms.join("\n"), { rows: 3, size: "full" }),
    field("Learned rules, and principles, pins, enabled skills and observed fixes by non-admins, need review", "require_review", now.require_review),
    field("Only its owner or an admin may change a shared memory", "owner_only_edits", now.owner_only_edits),
  ];
  const save = (values) => api("set_policy", changed({ ...values, excluded_terms: values.excluded_terms.split("\n").map((term) => term.trim()).filter(Boolean) }, now));
  return [header("Policy", `The rules of ${me.project}.`), card(null, form(fields, "Save policy", (values) => save(values).then(() => done("The policy is saved."))))];
}

export async function audit({ before, scope }) {
  const everything = scope === "server";
  const entries = await api(everything ? "get_server_audit" : "get_audit", given({ before }));
  const columns = { When: (e) => when(e.at), Project: (e) => e.project, Action: (e) => badge(e.action.replace("_", " ")), By: (e) => e.owner, Detail: (e) => h("code", Object.entries(e.detail).map(([name, value]) => `${name}: ${value}`).join(", ")) };
  const links = [governsServer() && link(everything ? "This project only" : "The whole server", "audit", { scope: everything ? "" : "server" }), entries.length === 100 && link("Older", "audit", { scope, before: entries.at(-1).id })];
  return [header("Audit log"), card(null, table(columns, entries, "Nothing has been recorded."), row(links))];
}

export async function llm() {
  const now = await api("get_llm");
  const fields = [
    field("Endpoint, ending /v1; empty for none", "url", now.url, { type: "url", size: "wide" }),
    field("Model", "model", now.model),
    field("API key", "api_key", "", { type: "password", autocomplete: "off", size: "full", placeholder: now.has_key ? "Saved. Enter it again if you change the endpoint." : "None" }),
    field("The endpoint has no JSON mode", "disable_json_mode", now.disable_json_mode),
  ];
  const outcome = h("p", { role: "status" });
  const test = async () => {
    const reply = await api("test_llm");
    outcome.replaceChildren(badge(reply.ok ? "works" : "failed", reply.ok ? "good" : "bad"), " ", reply.error || reply.model);
  };
  const settings = now.from_environment
    ? h("p", `The environment sets it: ${[now.url || "a local command", now.model].filter(Boolean).join(", ")}.`)
    : form(fields, "Save", (values) => api("set_llm", given(values)).then(() => done("The LLM settings are saved.")));
  return [header("LLM", "Optional. Without one, summaries are extracted."), card(null, settings), card("Connection", row(button("Test the saved settings", test)), outcome)];
}

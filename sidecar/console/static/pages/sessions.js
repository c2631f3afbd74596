import { api, may } from "../api.js";
import { ask, badge, button, card, digestText, empty, h, header, link, row, table, toast, warning, when } from "../ui.js";
import { KINDS, list } from "./memories.js";

const LIVE_MS = 30 * 60 * 1000;
const OUTCOMES = { removed: "Will be forgotten", restored: "Will be restored", kept: "Stays, since others have edited it" };

export const isLive = (session) => !session.ended_at && Date.now() - Date.parse(session.last_at) < LIVE_MS;
const status = (session) => (isLive(session) ? badge("live", "good") : badge(session.ended_at ? "ended" : "quiet"));

export async function sessions() {
  const columns = {
    Session: (each) => link(each.id, "session", { id: each.id }),
    Agent: (each) => each.agent || "",
    Owner: (each) => each.owner,
    Started: (each) => when(each.started_at),
    "Last active": (each) => when(each.last_at),
    Status: status,
  };
  const found = await api("list_sessions", { limit: 200 });
  return [header("Sessions", may("admin") ? "The latest 200." : "This owner's latest 200."), card(null, table(columns, found, "No session yet. They appear once an agent's hooks are installed."))];
}

async function previewUndo(which) {
  const plan = await api("undo", { ...which, dry_run: true });
  const groups = Object.keys(OUTCOMES).filter((name) => plan[name].length);
  if (!groups.length) return toast("There is nothing to undo.");
  const named = (name) => plan[name].slice(0, 30).map((each) => each.id || "a private memory").join(", ");
  const preview = groups.map((name) => warning(h("strong", `${OUTCOMES[name]} (${plan[name].length}): `), named(name)));
  ask("Undo this session?", preview, "Undo", () => api("undo", which).then(() => "The session's writes were taken back."), "danger");
}

export async function session({ id }) {
  const [found, written, [summary]] = await Promise.all([
    api("get_session", { id }),
    api("recall", { type: KINDS, filters: { session: id }, limit: 100 }),
    api("recall", { type: "summaries", filters: { type: "session", period: id } }),
  ]);
  const columns = { Memory: (each) => link(each.title, "memory", { id: each.uid }), Version: (each) => each.version, Shown: (each) => when(each.shown_at) };
  return [
    header(`Session ${id}`, `${found.agent || "No agent"} · ${found.owner} · started ${when(found.started_at)}`),
    h(".row.spread", row(status(found)), may("write") && button("Undo its writes", () => previewUndo({ session: id, owner: found.owner }), "danger")),
    card("Summary", summary ? digestText(summary.content) : empty("One is written when the session ends or goes quiet.")),
    h(".columns", card("What it was shown", table(columns, found.shown, "Nothing.")), card("What it wrote", list(written, "Nothing that this key can see."))),
  ];
}

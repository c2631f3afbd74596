import { api, governsServer, may, me } from "../api.js";
import { action, badge, bar, card, empty, h, header, link, number, row, soft, table, when } from "../ui.js";
import { isLive } from "./sessions.js";

const DAYS = 30;
const AGENTS_DRAWN = 4;

export const installLine = (key) => `agentmem install --url=${location.origin} --key=${key}`;

export const firstSteps = () =>
  card(
    "Attach your first agent",
    h("p", "Nothing is stored here yet. ", may("admin") ? [link("Create a key", "keys"), " for a project, then run"] : "Run", " this in a repository:"),
    h("pre", installLine("am_...")),
    soft("To start with what the repository already knows, run ", h("code", "agentmem import --git"), "."),
  );

function chart(counts) {
  if (!counts.length) return empty("No activity yet.");
  const totals = new Map();
  for (const { agent, count } of counts) totals.set(agent, (totals.get(agent) || 0) + count);
  const agents = [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a));
  const colour = (agent) => `c${Math.min(agents.indexOf(agent), AGENTS_DRAWN)}`;
  const last = Date.parse(counts.at(-1).day);
  const days = Array.from({ length: DAYS }, (_, n) => new Date(last - (DAYS - 1 - n) * 864e5).toISOString().slice(0, 10));
  const of = (day) => counts.filter((each) => each.day === day).sort((a, b) => agents.indexOf(a.agent) - agents.indexOf(b.agent));
  const peak = Math.max(...days.map((day) => of(day).reduce((sum, each) => sum + each.count, 0)));
  const block = ({ day, agent, count }) =>
    h(`span.${colour(agent)}`, { title: `${day}: ${count} by ${agent || "no agent"}`, style: { height: `${(100 * count) / peak}%` } });
  const name = (agent, place) => (place < AGENTS_DRAWN ? `${agent || "no agent"} (${number(totals.get(agent))})` : "others");
  return [
    h(".chart", { role: "img", ariaLabel: `Memories a day, at most ${peak}` }, days.map((day) => h("div", of(day).map(block)))),
    h(".row.spread.soft", h("span", days[0]), h("span", `at most ${number(peak)} a day`), h("span", days.at(-1))),
    row(agents.slice(0, AGENTS_DRAWN + 1).map((agent, place) => [h(`span.swatch.${colour(agent)}`), h("span.soft", name(agent, place))])),
  ];
}

function gates(scope, policy, operation, mayChange) {
  return ["read", "write"].map((gate) => {
    const open = policy[`${gate}_enabled`];
    const flip = () => api(operation, { [`${gate}_enabled`]: !open });
    const control = mayChange && action(open ? "Close" : "Open", flip, `The ${gate} gate is ${open ? "closed" : "open"}.`);
    return h(".row.spread", row(`${scope} ${gate} gate`, badge(open ? "open" : "closed", open ? "good" : "bad")), control);
  });
}

function health(stats, counts, sessions) {
  const tile = (label, value, ...more) => card(null, soft(label), h("strong", value), more);
  const { jobs, llm, embeddings } = stats;
  const spend = llm.model
    ? [number(llm.tokens_today), soft(`of ${number(llm.daily_tokens)}`), bar(llm.tokens_today / (llm.daily_tokens || 1))]
    : ["Off", soft("Summaries are extracted")];
  const lastHooks = sessions.filter((each, place) => each.last_hook_at && sessions.findIndex((s) => s.last_hook_at && s.agent === each.agent) === place);
  const columns = { Agent: (s) => s.agent || "unnamed", "Last capture": (s) => when(s.last_hook_at), "Live sessions": (s) => sessions.filter((o) => o.agent === s.agent && isLive(o)).length };
  return [
    stats.total === 0 && firstSteps(),
    h(
      ".tiles",
      tile("Memories", number(stats.total), h("p", link("Browse", "memories"))),
      tile("Live sessions", sessions.filter(isLive).length, h("p", link("All sessions", "sessions"))),
      tile("Work pending", number(stats.pending), h("p", jobs.failed ? link(badge(`${jobs.failed} failed`, "bad"), "jobs") : badge("no failures", "good"))),
      tile("LLM tokens today", ...spend),
    ),
    embeddings.error && card(null, h("p.error", embeddings.error)),
    card("Activity by day and agent", chart(counts)),
    card("Agents", table(columns, lastHooks, "No hook has reported yet.")),
  ];
}

export async function overview() {
  // Behind a closed read gate the rest cannot be had, but the gate must still be in reach.
  const [policy, server, ready, body] = await Promise.all([
    api("get_policy"),
    governsServer() && api("get_server_policy"),
    fetch("/ready").then((reply) => reply.json()),
    Promise.all([api("stats"), api("activity", { days: DAYS }), api("list_sessions")]).then(
      (replies) => health(...replies),
      (error) => card(null, h("p.error", error.message)),
    ),
  ]);
  const projects = table({ Project: (p) => link(p.name, "overview", { project: p.name }), "Last write": (p) => when(p.updated_at) }, me.known, "None.");
  return [
    header(me.project, `agentmem ${ready.version} · embeddings ${ready.embeddings?.status} · times are UTC`),
    body,
    h(".columns", card("Projects", projects), card("Gates", gates("Project", policy, "set_policy", may("admin")), server && gates("Server", server, "set_server_policy", true))),
  ];
}

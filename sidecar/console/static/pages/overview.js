// How a project is doing: its size, its agents' work, and any fault.

/** @import { Json, Page } from "../api.js" */
import { faults } from "../health.js";
import { DAY } from "../time.js";
import { bar, card, empty, h, header, link, number, row, soft } from "../ui.js";
import { sessionTable } from "./sessions.js";

const DAYS = 30;
const AGENTS_DRAWN = 4;

/** @param {Json[]} counts */
function chart(counts) {
  if (!counts.length) return empty("No activity yet.");
  const totals = new Map();
  for (const { agent, count } of counts) totals.set(agent, (totals.get(agent) || 0) + count);
  const agents = [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a));
  const colour = (/** @type {string} */ agent) => `c${Math.min(agents.indexOf(agent), AGENTS_DRAWN)}`;
  const last = Date.parse(counts.at(-1).day);
  const days = Array.from({ length: DAYS }, (_, n) => new Date(last - (DAYS - 1 - n) * DAY).toISOString().slice(0, 10));
  const of = (/** @type {string} */ day) =>
    counts.filter((each) => each.day === day).sort((a, b) => agents.indexOf(a.agent) - agents.indexOf(b.agent));
  const peak = Math.max(...days.map((day) => of(day).reduce((sum, each) => sum + each.count, 0)));
  const block = (/** @type {Json} */ { day, agent, count }) =>
    h(`span.${colour(agent)}`, {
      title: `${day}: ${count} by ${agent || "no agent"}`,
      style: { height: `${(100 * count) / peak}%` },
    });
  const legend = agents
    .slice(0, AGENTS_DRAWN + 1)
    .map((agent, place) => [
      h(`span.swatch.${colour(agent)}`),
      h("span.soft", place < AGENTS_DRAWN ? `${agent || "no agent"} (${number(totals.get(agent))})` : "others"),
    ]);
  return [
    h(
      ".chart",
      { role: "img", ariaLabel: `Memories a day, at most ${peak}` },
      days.map((day) => h("div", of(day).map(block))),
    ),
    h(".row.spread.soft", h("span", days[0]), h("span", `at most ${number(peak)} a day`), h("span", days.at(-1))),
    row(legend),
  ];
}

/** @param {string} label @param {unknown} value @param {...unknown} more */
const tile = (label, value, ...more) => card(null, soft(label), h("strong", value), more);

/** @param {Page} page */
export async function overview(page) {
  const [policy, stats, counts, sessions] = await Promise.all([
    page.call("get_policy"),
    page.call("stats"),
    page.call("activity", { days: DAYS, offset_minutes: -new Date().getTimezoneOffset() }),
    page.list("list_sessions", { limit: 8 }),
  ]);
  const { llm, embeddings, stored_bytes, quota_bytes } = stats;
  const megabytes = (/** @type {number} */ bytes) =>
    bytes < 2 ** 20 ? `${Math.ceil(bytes / 2 ** 10)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
  const spend = llm.model
    ? [soft(`of ${number(llm.daily_tokens)}`), bar(llm.tokens_today / (llm.daily_tokens || 1))]
    : soft("Summaries are extracted");
  return [
    header("Overview", `${page.project} · embeddings ${embeddings.status}`),
    faults(page, policy, stats),
    stats.total + sessions.total === 0 &&
      card(
        "Attach your first agent",
        h(
          "p",
          "Run ",
          h("code", "agentmem up"),
          " in a repository, or ",
          link("invite someone", page.href("people")),
          ".",
        ),
      ),
    h(
      ".tiles",
      tile("Memories and your captures", stats.total, h("p", link("Browse", page.href("memories")))),
      tile(
        page.may("admin") ? "Sessions" : "Your sessions",
        sessions.total,
        h("p", link("All sessions", page.href("sessions"))),
      ),
      tile("Work pending", stats.pending, h("p", link("Jobs", page.href("jobs")))),
      tile(
        "Stored",
        megabytes(stored_bytes),
        quota_bytes ? [soft(`of ${megabytes(quota_bytes)}`), bar(stored_bytes / quota_bytes)] : soft("No quota"),
      ),
      tile("LLM tokens today", llm.model ? llm.tokens_today : "Off", spend),
    ),
    card("Activity by day and agent", chart(counts)),
    card("Latest sessions", sessionTable(page, sessions.items)),
  ];
}

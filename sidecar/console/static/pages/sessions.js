// The list of sessions, and one session as a timeline.

/** @import { Json, Page } from "../api.js" */
import { ask, button, field, filters, note, toast } from "../controls.js";
import { memoryLink } from "../records.js";
import { when } from "../time.js";
import { badge, card, clip, details, digestText, empty, h, header, link, pager, row, soft, table } from "../ui.js";
import { personField } from "./people.js";

const SIZE = 50;
const STEPS = 100;
const LIVE_MS = 30 * 60 * 1000;
const OUTCOMES = {
  removed: "Will be retracted",
  restored: "Will be put back as it was",
  withdrawn: "Will be made again without them",
  kept: "Stays, since others have changed it",
};
/** @type {Record<string, string>} */
const VERBS = {
  prompt: "Said",
  reply: "Agent replied",
  command: "Ran",
  file: "Edited",
  checkpoint: "Compacted",
  given: "Was given",
  wrote: "Wrote",
  changed: "Changed",
  restored: "Restored",
  archived: "Archived",
  replaced: "Replaced",
  forgot: "Forgot",
  hidden: "Private or expired",
};

/** @param {Json} session */
function status(session) {
  if (session.ended_at && session.ended_at >= session.last_at) return badge("ended");
  return Date.now() - Date.parse(session.last_at) < LIVE_MS ? badge("live", "good") : badge("quiet");
}

/** @param {Page} page @param {Json[]} found */
export const sessionTable = (page, found) =>
  table(
    {
      Session: (each) => link(clip(each.id, 18), page.href("session", { id: each.id, owner: each.owner })),
      Person: (each) => each.owner_name,
      Agent: (each) => each.agent,
      Branch: (each) => each.branch,
      "Last active": (each) => when(each.last_at),
      Status: status,
    },
    found,
    "No session yet. They appear once an agent is attached.",
  );

/** @param {Page} page */
export async function sessions(page) {
  const { owner, host } = page.params;
  const [people, found] = await Promise.all([
    page.call("people"),
    page.list("list_sessions", { owner, host, limit: SIZE, cursor: page.cursor }),
  ]);
  const hosts = people.flatMap((/** @type {Json} */ person) =>
    person.hosts.map((/** @type {Json} */ each) => each.agent ?? ""),
  );
  return [
    header("Sessions", page.may("admin") ? "Everyone's, the latest first." : "Yours, the latest first."),
    filters(page, [
      page.may("admin") && personField("Person", people, owner),
      field("Agent", "host", host, { options: [...new Set(["", ...hosts])] }),
    ]),
    card(null, sessionTable(page, found.items), pager(page, found, SIZE)),
  ];
}

/** @param {Page} page @param {Json} which */
async function previewUndo(page, which) {
  const plan = await page.call("undo", { ...which, dry_run: true });
  if (!plan.changed) return toast(plan.message);
  const group = (/** @type {string} */ heading, /** @type {string[]} */ titles) =>
    titles.length > 0 && [
      h("h3", `${heading} (${titles.length})`),
      h(
        "ul",
        titles.map((title) => h("li", title)),
      ),
    ];
  const titles = (/** @type {string} */ name) =>
    plan[name].map((/** @type {Json} */ each) => each.title ?? "A private memory or capture");
  const listing = note(
    Object.entries(OUTCOMES).map(([name, heading]) => group(heading, titles(name))),
    group("Will leave the inbox", plan.left_inbox),
  );
  ask("Undo this session?", listing, "Undo", async () => (await page.call("undo", which)).message, "danger");
}

/** @param {Page} page @param {Json} entry @param {Json | undefined} before */
function step(page, entry, before) {
  const continues = entry.action === "given" && before?.action === "given" && before.at === entry.at;
  const verb = VERBS[entry.action === "said" ? entry.type : entry.action] ?? "Captured";
  const isNamed = entry.uid && entry.action !== "said";
  return h(
    `li.step.${entry.action}`,
    h("div", !continues && [h("strong", verb), soft(when(entry.at))]),
    h(
      ".summary",
      entry.text
        ? h(entry.action === "given" ? "pre" : "p.text", entry.text)
        : entry.action !== "hidden" && soft("Its text is private, empty or erased."),
      (isNamed || entry.why) &&
        details(
          isNamed && memoryLink(page, entry, clip(entry.title ?? "", 50)),
          entry.why,
          entry.subagent && "A subagent got it.",
        ),
    ),
  );
}

/** @param {Page} page */
export async function session(page) {
  const { id, owner } = page.params;
  const found = await page.call("get_session", { id, owner });
  const [steps, summary] = await Promise.all([
    page.list("timeline", {
      id,
      owner: found.owner,
      limit: STEPS,
      cursor: page.cursor,
      private: Boolean(page.params.private),
    }),
    found.summary ? page.call("get", { id: found.summary }) : null,
  ]);
  const mayOpen = found.owner !== page.me.owner && !page.params.private;
  const undo = () => previewUndo(page, { session: id, owner: found.owner });
  return [
    header(
      `${found.owner_name}'s session`,
      [id, found.agent, found.branch && `on ${found.branch}`, `started ${when(found.started_at)}`]
        .filter(Boolean)
        .join(" · "),
      status(found),
      page.may("write") && button("Undo its writes", undo, { tone: "danger" }),
    ),
    summary && card("Summary", digestText(summary.content)),
    card(
      "Timeline",
      mayOpen &&
        row(
          soft("What they said is private to them."),
          link("Show it, which is audited", page.href("session", { ...page.params, private: "yes" })),
        ),
      steps.total
        ? h(
            "ol.timeline",
            steps.items.map((each, place) => step(page, each, steps.items[place - 1])),
          )
        : empty("Nothing was recorded."),
      pager(page, steps, STEPS),
    ),
  ];
}

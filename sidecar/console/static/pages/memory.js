// One memory, with its history, sources and neighbours.

/** @import { Json, Page } from "../api.js" */
import { action, button } from "../controls.js";
import { apply, confirmPurge, controls, mayChange } from "../editing.js";
import { badges, conversationLink, dateOf, history, hitAsRecord, summaryOf, titleOf } from "../records.js";
import { when } from "../time.js";
import { card, counted, empty, facts, h, header, link, row } from "../ui.js";

const LINKED = 10;

/** Those that this key cannot see are left out. @param {Page} page @param {string[]} uids */
async function visible(page, uids) {
  const replies = await Promise.allSettled(uids.slice(0, LINKED).map((id) => page.call("get", { id })));
  return replies.flatMap((reply) => (reply.status === "fulfilled" ? [reply.value] : []));
}

/** @param {Page} page @param {Json} record */
const about = (page, record) =>
  facts({
    By: record.speaker,
    Date: when(dateOf(record)),
    Source: conversationLink(page, record),
    Agent: record.agent,
    Branch: record.branch && `${record.branch}${record.branch_status ? ` (${record.branch_status})` : ""}`,
    Given: counted(record.times_given, "time"),
    Value: (record.value ?? null) !== null && h("code", JSON.stringify(record.value)),
    Trigger: record.trigger,
    Feedback:
      record.feedback &&
      `${Object.entries(record.feedback)
        .map(([name, count]) => `${count} ${name}`)
        .join(", ")}. ${record.recommendation}`,
    Origin: record.origin,
    Importance: record.importance,
    Tags: record.tags.join(", "),
    Files: record.files.map((/** @type {any} */ file) => file.path ?? file).join(", "),
    Expires: record.expires_at && when(record.expires_at),
    "Replaced by": record.superseded_by && link("a newer memory", page.href("memory", { id: record.superseded_by })),
    Id: record.id,
    Metadata: JSON.stringify(record.metadata) !== "{}" && h("code", JSON.stringify(record.metadata)),
  });

/** @param {Page} page */
export async function memory(page) {
  const record = await page.call("get", { id: page.params.id, history: true, private: Boolean(page.params.private) });
  const citers = [...record.cited_by, ...(record.amended_by ?? []), ...(record.mentioned_by ?? [])];
  const [policy, sources, citing, hits] = await Promise.all([
    page.call("get_policy"),
    visible(page, record.sources),
    visible(page, citers),
    page.call("search", {
      query: `${titleOf(record)} ${record.content}`.slice(0, 300).replaceAll('"', " "),
      limit: 6,
      filters: { origin: ["deliberate", "derived", "imported"] },
    }),
  ]);
  const changes = [
    controls(page, record, policy),
    mayChange(page, record, policy) &&
      record.lifecycle === "active" &&
      action("Archive", () => apply(page, "archive", [record.uid])),
    page.may("admin") &&
      button("Purge", () => confirmPurge(page, [record.uid], () => page.go("memories")), { tone: "danger" }),
  ];
  /** @param {string} title @param {Json[]} records @param {number} total @param {string} otherwise */
  const linked = (title, records, total, otherwise) =>
    card(
      total > records.length ? `${title} (${records.length} of ${total})` : title,
      records.length ? records.map((each) => h(".item", summaryOf(page, each))) : empty(otherwise),
    );
  const related = hits.filter((/** @type {Json} */ hit) => hit.uid !== record.uid).map(hitAsRecord);
  return [
    header(titleOf(record), null, changes),
    card(
      null,
      h(
        ".row.spread",
        row(badges(record)),
        link("Would an agent get this?", page.href("preview", { expected: record.uid })),
      ),
      h("p.text", record.content),
      record.caveat && h("p.error", record.caveat),
    ),
    h(
      ".columns",
      h(".stack", card("Details", about(page, record)), card("History", history(record.versions))),
      h(
        ".stack",
        linked("Sources", sources, record.sources.length, "It cites nothing that you can see."),
        citers.length > 0 &&
          linked("Cited, amended or mentioned by", citing, citers.length, "Nothing that you can see."),
        linked("Related", related, 0, "Nothing like it was found."),
      ),
    ),
  ];
}

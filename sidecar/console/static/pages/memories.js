// Every memory, with filters, search and bulk actions.

/** @import { Page } from "../api.js" */
import { given } from "../api.js";
import { button, done, field, filters, toast } from "../controls.js";
import { apply, confirmPurge } from "../editing.js";
import { hitAsRecord, item, summaryOf, titleOf } from "../records.js";
import { endOf, startOf } from "../time.js";
import { card, empty, h, header, pageOf, pager, row } from "../ui.js";
import { personField } from "./people.js";

const SIZE = 50;
const MOST_HITS = 200;
const KINDS = {
  "": "any",
  event: "decisions and events",
  principle: "rules",
  fact: "facts",
  lesson: "lessons",
  skill: "skills",
  entity: "entities",
  summary: "summaries",
};
const ORIGINS = {
  "": "all but captures",
  deliberate: "stored on purpose",
  derived: "learned",
  imported: "imported",
  captured: "raw captures",
};
const LIFECYCLES = { active: "active", archived: "archived", superseded: "superseded", forgotten: "retracted" };

/** @param {Page} page @param {string} lifecycle @param {HTMLInputElement[]} boxes */
function bulkControls(page, lifecycle, boxes) {
  const all = h("input", { type: "checkbox", onchange: () => boxes.forEach((box) => (box.checked = all.checked)) });
  /** @param {string} text @param {(ids: string[]) => unknown} work @param {string} [tone] */
  const control = (text, work, tone) =>
    button(
      text,
      () => {
        const ids = boxes.filter((box) => box.checked).map((box) => box.value);
        return ids.length ? work(ids) : toast("Select some memories first.");
      },
      { tone },
    );
  return row(
    h("label.row", all, "Select all on this page"),
    lifecycle === "active" && control("Archive", (ids) => apply(page, "archive", ids).then(done)),
    lifecycle !== "forgotten" && control("Retract", (ids) => apply(page, "forget", ids).then(done)),
    lifecycle !== "active" && control("Restore", (ids) => apply(page, "restore", ids).then(done)),
    page.may("admin") && control("Purge", (ids) => confirmPurge(page, ids), "danger"),
  );
}

/** @param {Page} page */
export async function memories(page) {
  const { q, kind, type, agent, owner, tags, branch, since, until, origin, lifecycle = "active" } = page.params;
  const narrowed = given({
    kind,
    type,
    agent,
    owner,
    tags,
    branch,
    lifecycle,
    since: startOf(since),
    until: endOf(until),
  });
  narrowed.origin = origin || ["deliberate", "derived", "imported"];
  const [people, found] = await Promise.all([
    page.call("people"),
    q
      ? page
          .call("search", { query: q, filters: narrowed, limit: MOST_HITS })
          .then((hits) => pageOf(page, hits.map(hitAsRecord), SIZE))
      : page.list("log", {
          show: "all",
          filters: narrowed,
          limit: SIZE,
          cursor: page.cursor,
          private: Boolean(page.params.private),
        }),
  ]);
  const boxes = found.items.map((record) =>
    h("input", { type: "checkbox", value: record.uid, ariaLabel: `Select ${titleOf(record)}` }),
  );
  const items = found.items.map((record, place) =>
    item(record.uid, titleOf(record), page.may("write") && boxes[place], summaryOf(page, record)),
  );
  const fields = [
    field("Search", "q", q, { type: "search", size: "wide", placeholder: "Ask in your own words" }),
    field("Kind", "kind", kind, { options: KINDS }),
    field("Showing", "lifecycle", lifecycle, { options: LIFECYCLES }),
  ];
  const more = [
    field("Origin", "origin", origin, { options: ORIGINS }),
    personField("Person", people, owner),
    field("Agent", "agent", agent),
    field("Type", "type", type),
    field("Tag", "tags", tags),
    field("Branch", "branch", branch),
    field("From", "since", since, { type: "date" }),
    field("To", "until", until, { type: "date" }),
    page.may("admin") &&
      field("Others' private ones", "private", page.params.private, {
        options: { "": "leave out", include: "include (audited)" },
      }),
  ];
  const isNarrowed = [origin, owner, agent, type, tags, branch, since, until, page.params.private].some(Boolean);
  return [
    header(
      "All memories",
      q ? `The best ${MOST_HITS} matches at most, without others' private memories.` : "Newest first.",
    ),
    filters(page, [fields, h("details", { open: isNarrowed }, h("summary", "More filters"), h(".fields", more))]),
    card(
      null,
      h("h2.unseen", "Memories"),
      items.length
        ? [page.may("write") && bulkControls(page, lifecycle, boxes), items]
        : empty("No memory matches. Try other words or fewer filters."),
      pager(page, found, SIZE),
    ),
  ];
}

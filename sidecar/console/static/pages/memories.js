import { api, given, go, may } from "../api.js";
import { ask, badge, button, card, clip, dateOf, done, empty, field, form, h, header, link, memoryLink, row, soft, titleOf, toast, warning, when } from "../ui.js";

export const KINDS = ["events", "lessons", "facts", "principles", "entities", "skills", "summaries"];
const PAGE = 50;

export function summaryOf(record, params) {
  const labels = [record.kind, record.type !== record.kind && record.type].filter(Boolean).join(" · ");
  return h(
    "div",
    row(h("h3", memoryLink(record, params)), labels && badge(labels), record.visibility && record.visibility !== "shared" && badge("private", "bad")),
    h("p", { style: { overflowWrap: "anywhere" } }, clip(record.kind === "summary" ? record.content.replace(/^## (.*)\n- /gm, "$1: ") : record.content, 240)),
    soft([when(dateOf(record)), record.agent, ...(record.tags || []).map((tag) => `#${tag}`)].filter(Boolean).join(" · ")),
  );
}

export const list = (records, otherwise) => (records.length ? records.map((each) => h(".item", summaryOf(each))) : empty(otherwise));
export const hitAsRecord = (hit) => ({ ...hit, kind: hit.type, content: hit.snippet });

// The controls that change memories' lifecycle, for one memory or for those selected.
export function lifecycleButtons(chosen, lifecycle, afterPurge = () => {}) {
  async function each(operation, more) {
    const uids = chosen();
    for (const [count, id] of uids.entries()) {
      await api(operation, { id, ...more }).catch((error) => {
        throw new Error(count ? `Stopped after ${count} of ${uids.length}: ${error.message}` : error.message);
      });
    }
    return `${uids.length} ${uids.length === 1 ? "memory" : "memories"}`;
  }
  const control = (text, work, tone) => button(text, () => (chosen().length ? work() : toast("Select some memories first.")), tone);
  const move = (text, operation, past) => control(text, async () => done(`${past} ${await each(operation)}.`));
  const erase = async () => {
    const message = `Purged ${await each("forget", { purge: true })}.`;
    afterPurge();
    return message;
  };
  const caution = () => warning(`This erases every version of ${chosen().length} selected, and what was derived from them. It cannot be undone.`);
  return [
    may("write") && lifecycle === "active" && move("Archive", "archive", "Archived"),
    may("write") && lifecycle !== "forgotten" && move("Forget", "forget", "Forgot"),
    may("write") && lifecycle !== "active" && move("Restore", "restore", "Restored"),
    may("admin") && control("Purge", () => ask("Purge for good?", caution(), "Purge", erase, "danger"), "danger"),
  ];
}

export async function memories(params) {
  const { q, kind, type, agent, tags, since, until, cursor, lifecycle = "active" } = params;
  const filters = given({ type, agent, tags, since, until, lifecycle });
  const others = !q && params.private ? { private: true } : {};
  const found = q
    ? (await api("search", { query: q, types: kind ? [kind] : null, filters, limit: PAGE })).map(hitAsRecord)
    : await api("recall", { type: kind || KINDS, filters, limit: PAGE + 1, cursor, ...others });
  const shown = found.slice(0, PAGE);
  const boxes = shown.map((record) => h("input", { type: "checkbox", value: record.uid, ariaLabel: `Select ${titleOf(record)}` }));
  const all = h("input", { type: "checkbox", ariaLabel: "Select all", onchange: () => boxes.forEach((box) => (box.checked = all.checked)) });
  const chosen = () => boxes.filter((box) => box.checked).map((box) => box.value);
  const day = (record) => record && dateOf(record).slice(0, 10);
  const items = shown.map((record, place) => [
    !q && day(record) !== day(shown[place - 1]) && h("h2.day", day(record)),
    h(".item", may("write") && boxes[place], summaryOf(record, record.visibility === "shared" ? {} : { ...others, agent })),
  ]);
  const fields = [
    field("Search", "q", q, { type: "search", size: "wide", placeholder: "Ask in your own words" }),
    field("Kind", "kind", kind, { options: ["", ...KINDS] }),
    field("Showing", "lifecycle", lifecycle, { options: ["active", "archived", "superseded", "forgotten"] }),
    field("Type", "type", type),
    field("Agent", "agent", agent),
    field("Tag", "tags", tags),
    field("From", "since", since, { type: "date" }),
    field("To", "until", until, { type: "date" }),
    may("admin") && field("Private ones (audited)", "private", params.private || "", { options: ["", "include"], none: "leave out" }),
  ];
  const pager = [cursor && link("Newest", "memories", { ...params, cursor: "" }), found.length > PAGE && link("Older", "memories", { ...params, cursor: shown.at(-1).uid })];
  return [
    header("Memories", q ? "Best match first." : "Newest first."),
    card(null, form(fields, "Apply", (values) => go("memories", values))),
    card(
      null,
      shown.length ? [may("write") && row(all, h("span.soft", "Selected:"), lifecycleButtons(chosen, lifecycle)), items] : empty("No memory matches. Try other words or fewer filters."),
      row(pager),
    ),
  ];
}

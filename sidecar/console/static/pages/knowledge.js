// The first page: what waits for a person, and the rules, decisions and pins that agents are given.

/** @import { Json, Page } from "../api.js" */
import { action } from "../controls.js";
import { ADDABLE, addButton, apply, controls, mayChange, update } from "../editing.js";
import { faults, othersKeys } from "../health.js";
import { item, summaryOf, titleOf } from "../records.js";
import { card, empty, h, header, link, number, pager, row, soft, tabs } from "../ui.js";
import { proposal, shortcuts } from "./review.js";

const SIZE = 25;
const FEW = 4;
/** @type {Record<string, [label: string, args: Json, otherwise: string]>} */
const LISTS = {
  rules: ["Rules", { show: "rules" }, "No rule yet. Every session starts with the rules."],
  decisions: ["Decisions", { show: "decisions" }, "No decision yet. They are learned from conversations with agents."],
  pins: ["Pins", { show: "pins" }, "Nothing is pinned. Every session gets a pin whole."],
  facts: ["Facts", { show: "all", filters: { kind: "fact" } }, "No fact yet. A fact is a value that can change."],
  skills: [
    "Skills",
    { show: "all", filters: { kind: "skill" } },
    "No skill yet. Only an enabled one is given to agents.",
  ],
  unchecked: ["Learned lately", { show: "unchecked" }, "Nothing is left to check."],
};

/** @param {Page} page @param {Json} record @param {Json} policy */
function learned(page, record, policy) {
  const accepted = { tags: [...record.tags, "accepted"], confidence: 1, expected_version: record.version };
  const verdicts = mayChange(page, record, policy) && [
    action("Accept", () => update(page, record, accepted, "Accepted."), { key: "a", tone: "primary" }),
    controls(page, record, policy)[0],
    action("Drop", () => apply(page, "forget", [record.uid]), { key: "d" }),
  ];
  // The same memory may also be in the list above, under its bare uid.
  return item(`learned ${record.uid}`, titleOf(record), summaryOf(page, record), row(verdicts));
}

/** @param {string} title @param {number} total @param {string} href @param {...unknown} content */
const teaser = (title, total, href, ...content) =>
  total > 0 &&
  card(null, h(".row.spread", h("h2", `${title} (${number(total)})`), total > FEW && link("See all", href)), content);

/** @param {Page} page */
export async function knowledge(page) {
  const chosen = Object.hasOwn(LISTS, page.params.list ?? "") ? page.params.list : "rules";
  const size = (/** @type {string} */ name) =>
    name === chosen ? { limit: SIZE, cursor: page.cursor } : { limit: FEW };
  const [policy, stats, keys, inbox, ...found] = await Promise.all([
    page.call("get_policy"),
    page.call("stats"),
    page.call("my_keys"),
    page.list("list_proposals", { limit: FEW }),
    ...Object.entries(LISTS).map(([name, [, args]]) => page.list("log", { ...args, ...size(name) })),
  ]);
  const lists = Object.fromEntries(Object.keys(LISTS).map((name, place) => [name, found[place]]));
  const labels = Object.fromEntries(
    Object.entries(LISTS).map(([name, [label]]) => [name, `${label} ${number(lists[name].total)}`]),
  );
  const known = (/** @type {Json} */ record) =>
    chosen === "unchecked"
      ? learned(page, record, policy)
      : item(record.uid, titleOf(record), summaryOf(page, record), row(controls(page, record, policy)));
  const warning = othersKeys(page, keys);
  const isStart = !page.params.list;
  const isOutOfSight = !isStart || lists[chosen].items.length > FEW;
  const waiting = isStart && [
    teaser(
      "Waiting for review",
      inbox.total,
      page.href("review"),
      inbox.items.map((each) => proposal(page, each, policy)),
    ),
    teaser(
      "Learned lately",
      lists.unchecked.total,
      page.href("knowledge", { list: "unchecked" }),
      soft("Agents get these already. Accepting one takes it off this list, and dropping retracts it."),
      lists.unchecked.items.map((/** @type {Json} */ each) => learned(page, each, policy)),
    ),
  ];
  return [
    header(
      "What the team knows",
      page.may("write") && shortcuts(),
      ADDABLE.map((kind, place) => addButton(page, kind, place ? "" : "primary")),
    ),
    faults(page, policy, stats),
    inbox.total > 0 && isOutOfSight && h("p", link(`${number(inbox.total)} waiting for review`, page.href("review"))),
    card(
      null,
      h("h2.unseen", LISTS[chosen][0]),
      tabs(page, "list", labels, chosen),
      lists[chosen].total ? lists[chosen].items.map(known) : empty(LISTS[chosen][2]),
      pager(page, lists[chosen], SIZE),
    ),
    waiting,
    warning && soft(warning),
  ];
}

// The scratchpad and the facts, now or at any time.

/** @import { Json, Page } from "../api.js" */
import { given } from "../api.js";
import { ask, button, field, filters } from "../controls.js";
import { addButton } from "../editing.js";
import { history, memoryLink } from "../records.js";
import { endOf, when, zone } from "../time.js";
import { card, empty, h, header, pager, soft, table } from "../ui.js";

const SIZE = 50;
const VERSIONS = 20;

/** @param {Page} page @param {Json} present */
function editState(page, present) {
  const save = (/** @type {Json} */ values) =>
    page
      .call("set_state", { ...values, expected_version: present.version, ...given({ scope: page.params.scope }) })
      .then(() => "Saved.");
  ask("Edit state", field("State", "content", present.content, { rows: 12, size: "full" }), "Save", save);
}

/** @param {Page} page */
export async function state(page) {
  const { scope } = page.params;
  const moment = given({ as_of: endOf(page.params.as_of) });
  const [present, facts, coming] = await Promise.all([
    page.call("get_state", { ...moment, ...given({ scope }) }),
    page.list("log", { show: "all", filters: { kind: "fact" }, limit: SIZE, cursor: page.cursor, ...moment }),
    page.list("log", { show: "scheduled", limit: 1000 }),
  ]);
  const record =
    present.updated_at && (await page.call("get", { id: scope ? `state/${scope}` : "state", history: true }));
  const editable = page.may("write") && !moment.as_of;
  /** @param {string} since @returns {Record<string, (fact: Json) => unknown>} */
  const columns = (since) => ({
    Fact: (fact) => memoryLink(page, fact),
    Value: (fact) => fact.content,
    [since]: (fact) => when(fact.effective_at),
    By: (fact) => fact.speaker,
  });
  const picker = [
    field(`As of (${zone})`, "as_of", page.params.as_of, { type: "datetime-local" }),
    field("Scratchpad", "scope", scope, { placeholder: "the common one" }),
  ];
  const older = record && record.versions.length > VERSIONS;
  return [
    header(
      "State and facts",
      moment.as_of ? `As they were at ${when(moment.as_of)}.` : "As they are now. Open a fact for its history.",
    ),
    filters(page, picker),
    card(
      null,
      h(".row.spread", h("h2", "State"), editable && button("Edit state", () => editState(page, present))),
      present.content
        ? [h("p.text", present.content), soft(`Written ${when(present.updated_at)}`)]
        : empty("No state was set."),
      record &&
        h(
          "details",
          h("summary", older ? `History: the last ${VERSIONS} of ${record.versions.length}` : "History"),
          h(".stack", history(record.versions.slice(-VERSIONS))),
        ),
    ),
    card(
      null,
      h(".row.spread", h("h2", "Facts"), editable && addButton(page, "fact")),
      table(columns("Since"), facts.items, "No fact holds. A fact is a value with a key, such as a port or a version."),
      pager(page, facts, SIZE),
    ),
    !moment.as_of && coming.total > 0 && card(`Scheduled (${coming.total})`, table(columns("From"), coming.items, "")),
  ];
}

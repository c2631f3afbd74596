// The review inbox.

/** @import { Json, Page } from "../api.js" */
import { action, ask, button, field, filters } from "../controls.js";
import { diff } from "../diff.js";
import { item, memoryLink } from "../records.js";
import { when } from "../time.js";
import { badge, card, details, empty, h, header, pager, row } from "../ui.js";

const SIZE = 20;
/** @type {Record<string, string>} */
const TITLES = {
  held: "Held for review",
  conflict: "Possible conflict",
  principle: "Proposed rule",
  skill: "Skill candidate",
  archive: "Archive this?",
};
const KEYS = { j: "next", k: "previous", a: "accept", d: "drop", e: "edit", p: "pin" };

export const shortcuts = () =>
  h(
    "span.keys",
    Object.entries(KEYS).map(([key, does]) => h("span", h("kbd", key), ` ${does}`)),
  );

/** @param {Page} page @param {Json} waiting @param {Json} policy */
export function proposal(page, waiting, policy) {
  const { id, kind, data = {}, memories } = waiting;
  const needsAdmin = kind === "held" || (policy.require_review && kind === "principle");
  const decides = waiting.status === "open" && page.may(needsAdmin ? "admin" : "write");
  const accept = (/** @type {Json} */ more, /** @type {string} */ message) =>
    page.call("accept", { id, ...more }).then(() => message);
  const edit = () => {
    const fields = [
      field("Text", "content", data.content, { rows: 8, size: "full", required: true }),
      data.name && field("Name", "name", data.name, { size: "full" }),
    ];
    ask("Edit, then accept", fields, "Accept", (edits) => accept({ edits }, "Accepted."));
  };
  const side = (/** @type {Json} */ each, /** @type {number} */ place) =>
    h(
      ".side",
      h("h4", memoryLink(page, each), badge(place ? "newer" : "older")),
      each.content !== each.title && h("p.text", each.content),
      decides &&
        row(
          action("Keep this one", () => accept({ keep: each.uid }, "The other was superseded."), {
            key: String(place + 1),
          }),
          h("span.keys", h("kbd", place + 1)),
        ),
    );
  const target = kind === "held" && memories[0];
  const settings = ["status", "visibility", "pinned"].filter((name) => kind === "held" && name in data);
  const body =
    kind === "conflict"
      ? h(".columns", memories.map(side))
      : [
          target
            ? diff(target.content, data.content ?? target.content)
            : h("p.text", data.content ?? memories[0]?.content),
          row(settings.map((name) => badge(`${name}: ${data[name]}`))),
          memories.length > 0 && details(...memories.map((/** @type {Json} */ each) => memoryLink(page, each))),
        ];
  const reject = () => page.call("reject", { id }).then(() => "It will not be proposed again.");
  const verdicts = decides && [
    kind !== "conflict" && action("Accept", () => accept({}, "Accepted."), { key: "a", tone: "primary" }),
    data.content && button("Edit", edit, { key: "e" }),
    action(kind === "conflict" ? "Both are right" : "Drop", reject, { key: "d" }),
  ];
  const title = [TITLES[kind], data.name || data.title].filter(Boolean).join(": ");
  const about = details(waiting.by_name, when(waiting.created_at), waiting.reason);
  return item(id, title, h(".summary", h("h3", title), body, about), row(verdicts));
}

/** @param {Page} page */
export async function review(page) {
  const { kind = "", status = "open" } = page.params;
  const [policy, found] = await Promise.all([
    page.call("get_policy"),
    page.list("list_proposals", { kind, status, limit: SIZE, cursor: page.cursor }),
  ]);
  const fields = [
    field("Kind", "kind", kind, { options: { "": "any", ...TITLES } }),
    field("Status", "status", status, { options: ["open", "accepted", "rejected"] }),
  ];
  const items = found.items.map((each) => proposal(page, each, policy));
  return [
    header("Review inbox", page.may("write") && shortcuts()),
    filters(page, fields),
    card(
      null,
      h("h2.unseen", "Proposals"),
      items.length ? items : empty("Nothing waits for a decision."),
      pager(page, found, SIZE),
    ),
  ];
}

// What hooks would give a new session, and why a memory would be left out.

/** @import { Json, Page } from "../api.js" */
import { given } from "../api.js";
import { field, form } from "../controls.js";
import { hitAsRecord, memoryLink } from "../records.js";
import { alert, badge, card, counted, empty, h, header, link, soft, table } from "../ui.js";
import { personField } from "./people.js";

/** @type {Record<string, string>} */
const MOMENTS = { start: "When the session starts", prompt: "After the prompt", file: "When it opens the file" };

/** The memory that someone expects, from its id or from a few of its words. @param {Page} page @param {string} text */
async function lookUp(page, text) {
  const exact = await page.call("get", { id: text, history: true }).catch(() => /** @type {null} */ (null));
  if (exact || /^m[0-9a-f]{25}$/.test(text)) return { uid: exact?.uid ?? text, others: /** @type {Json[]} */ ([]) };
  const filters = {
    lifecycle: ["active", "archived", "superseded", "forgotten"],
    origin: ["deliberate", "derived", "imported"],
  };
  const [best, ...others] = await page.call("search", { query: text, filters, limit: 4 });
  return { uid: best?.uid, others: others.map(hitAsRecord) };
}

/** @param {Page} page */
export async function preview(page) {
  const { owner, host = "claude-code", on_branch, prompt, file, expected, budget = "2000" } = page.params;
  const wanted = expected ? await lookUp(page, expected.trim()) : null;
  const [people, made] = await Promise.all([
    page.call("people"),
    page.call(
      "preview",
      given({ owner, host, on_branch, prompt, file, expected: wanted?.uid, budget_tokens: Number(budget) }),
    ),
  ]);
  const fields = [
    field("First prompt", "prompt", prompt, { rows: 2, size: "full" }),
    page.may("admin") && personField("Person", people, owner, "me"),
    field("Agent", "host", host, { required: true }),
    field("Branch", "on_branch", on_branch),
    field("File that it opens", "file", file),
    field("Budget in tokens", "budget", budget, { type: "number", min: 1, max: 100000, required: true }),
    field("A memory that you expect", "expected", expected, {
      size: "wide",
      placeholder: "Its id, or a few of its words",
    }),
  ];
  const named = (/** @type {Json} */ verdict) =>
    verdict.title === null ? "Someone's private memory" : memoryLink(page, verdict, verdict.title);
  const columns = { Memory: named, Why: (/** @type {Json} */ verdict) => verdict.why };
  const step = (/** @type {Json} */ each) =>
    card(
      null,
      h(".row.spread", h("h2", MOMENTS[each.event]), soft(counted(each.tokens, "token"))),
      each.text ? h("pre", each.text) : empty("Nothing is given."),
      each.given.length > 0 &&
        h("details", { open: each.event !== "start" }, h("summary", "Why"), table(columns, each.given, "")),
    );
  const verdict = made.expected;
  const instead = wanted?.others.map((/** @type {Json} */ each) => [
    " · ",
    link(each.title, page.href("preview", { ...page.params, expected: each.uid })),
  ]);
  return [
    header(
      "Preview",
      "The hook's own code, run for a new session. Choosing another person shows their private memories, and is audited.",
    ),
    card(
      null,
      form(fields, "Preview", (values) => page.go("preview", values)),
    ),
    made.note && alert(made.note),
    wanted &&
      !made.note &&
      card(
        "The memory that you expect",
        verdict
          ? [
              h("h3", named(verdict), badge(verdict.given ? "given" : "left out", verdict.given ? "good" : "bad")),
              h("p", verdict.why),
            ]
          : h("p", "No memory that you can see matches that."),
        instead.length > 0 && soft("Or did you mean", instead),
      ),
    made.steps.map(step),
    made.omitted.length > 0 && card(`Left out (${made.omitted.length})`, table(columns, made.omitted, "")),
  ];
}

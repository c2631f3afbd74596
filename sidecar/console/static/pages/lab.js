// Why each hit of a search ranks where it does.

/** @import { Json, Page } from "../api.js" */
import { given } from "../api.js";
import { field, form } from "../controls.js";
import { hitAsRecord, summaryOf } from "../records.js";
import { endOf, zone } from "../time.js";
import { bar, card, empty, h, header, soft } from "../ui.js";

/** @param {Page} page */
export async function lab(page) {
  const { q, floor, as_of } = page.params;
  /** @type {Json[]} */
  const hits = q
    ? await page.call("search", { query: q, explain: true, ...given({ min_relevance: floor, as_of: endOf(as_of) }) })
    : [];
  const widest = Math.max(...hits.flatMap((hit) => Object.values(hit.explain).map(Math.abs)));
  const signals = (/** @type {Json} */ hit) =>
    Object.entries(hit.explain)
      .filter(([, value]) => Math.abs(value) >= 0.005)
      .sort((a, b) => b[1] - a[1])
      .map(([name, value]) => [
        h("span", name.replace("_", " ")),
        bar(Math.abs(value) / widest, value < 0 && "minus"),
        h("span.soft", value.toFixed(2)),
      ]);
  const fields = [
    field("Query", "q", q, { type: "search", size: "wide" }),
    field("Least relevance, 0 to 1", "floor", floor, {
      placeholder: "automatic",
      pattern: "0|1|0?[.][0-9]+",
      title: "A number such as 0.3",
    }),
    field(`As of (${zone})`, "as_of", as_of, { type: "datetime-local" }),
  ];
  const drawn = (/** @type {Json} */ hit) => {
    const scores = soft(`Score ${(-hit.score).toFixed(2)} · relevance ${hit.relevance.toFixed(2)}`);
    return card(
      null,
      h(".columns.apart", summaryOf(page, hitAsRecord(hit)), h("div", scores, h(".signals", signals(hit)))),
    );
  };
  const otherwise = q
    ? "Nothing is relevant enough. Set the least relevance to 0 to see near misses."
    : "Ask something, as an agent would.";
  return [
    header("Search lab", "Why each hit ranks where it does. Red signals count against it."),
    card(
      null,
      form(fields, "Search", (values) => page.go("lab", values)),
    ),
    h("h2.unseen", "Hits"),
    hits.length ? hits.map(drawn) : card(null, empty(otherwise)),
  ];
}

import { api, given, go } from "../api.js";
import { badge, bar, card, empty, field, form, h, header, link, number, soft, table } from "../ui.js";
import { hitAsRecord, summaryOf } from "./memories.js";

export async function lab({ q, floor, as_of }) {
  const hits = q ? await api("search", { query: q, explain: true, ...given({ min_relevance: floor, as_of }) }) : [];
  const widest = Math.max(...hits.flatMap((hit) => Object.values(hit.explain).map(Math.abs)));
  const signals = (hit) =>
    Object.entries(hit.explain)
      .filter(([, value]) => Math.abs(value) >= 0.005)
      .sort((a, b) => b[1] - a[1])
      .map(([name, value]) => [h("span", name.replace("_", " ")), bar(Math.abs(value) / widest, value < 0 && "minus"), h("span.soft", value.toFixed(2))]);
  const fields = [
    field("Query", "q", q, { type: "search", size: "wide" }),
    field("Least relevance, 0 to 1", "floor", floor, { placeholder: "automatic", pattern: "0|1|0?[.][0-9]+", title: "A number such as 0.3" }),
    field("As of", "as_of", as_of, { type: "date" }),
  ];
  const drawn = (hit) => card(null, h(".columns.apart", summaryOf(hitAsRecord(hit)), h("div", soft(`Score ${(-hit.score).toFixed(2)} · relevance ${hit.relevance.toFixed(2)}`), h(".signals", signals(hit)))));
  return [
    header("Search lab", "Why each hit ranks where it does. Red signals count against it."),
    card(null, form(fields, "Search", (values) => go("lab", values))),
    hits.length ? hits.map(drawn) : card(null, empty(q ? "Nothing is relevant enough. Set the least relevance to 0 to see near misses." : "Ask something, as an agent would.")),
  ];
}

export async function context({ q = "", budget = "2000", agent, as_of }) {
  const made = await api("context", { query: q, budget_tokens: budget, ...given({ as_of }) });
  const fields = [field("Task", "q", q, { size: "wide" }), field("Budget in tokens", "budget", budget, { type: "number", min: 1, max: 100000, required: true }), field("Agent", "agent", agent), field("As of", "as_of", as_of, { type: "date" })];
  const columns = {
    Layer: (step) => step.layer,
    Memory: (step) => link(step.id, "memory", { id: step.id }),
    Why: (step) => step.why,
    Tokens: (step) => step.tokens,
    Outcome: (step) => badge(step.outcome, { included: "good", "over budget": "bad" }[step.outcome]),
  };
  return [
    header("Context preview", "Exactly what an agent with this key would be given."),
    card(null, form(fields, "Preview", (values) => go("context", values))),
    card(`${number(made.tokens)} of ${number(Number(budget))} tokens`, bar(made.tokens / Number(budget)), made.text ? h("pre", made.text) : empty("Nothing would be given.")),
    card("Trace", table(columns, made.trace, "There were no candidates.")),
  ];
}

import { api, given, go, may } from "../api.js";
import { ask, button, card, empty, field, form, h, header, link, memoryLink, row, soft, table, when } from "../ui.js";
import { history } from "./memory.js";

const PAGE = 200;

function editState(scope, content, version) {
  const save = (values) => api("set_state", { ...values, expected_version: version, ...given({ scope }) }).then(() => "Saved.");
  ask("Edit state", field("State", "content", content, { rows: 12, size: "full" }), "Save", save);
}

function setFact() {
  const fields = [
    field("Key", "key", "", { required: true }),
    field("Subject", "subject"),
    field("Takes effect", "effective_at", "", { type: "date" }),
    field("Content", "content", "", { rows: 3, required: true, size: "full" }),
  ];
  ask("Set a fact", fields, "Save", (values) => api("store", { type: "fact", data: given(values) }).then(() => "Saved."));
}

export async function state(params) {
  const { scope, cursor } = params;
  const moment = given({ as_of: params.as_of });
  const [present, facts] = await Promise.all([
    api("get_state", { ...moment, ...given({ scope }) }),
    api("recall", { type: "facts", limit: PAGE, cursor, ...moment }),
  ]);
  const record = present.updated_at && (await api("get", { id: scope ? `state/${scope}` : "state", history: true }));
  const editable = may("write") && !params.as_of;
  const columns = { Fact: (fact) => memoryLink(fact), Value: (fact) => fact.content, Since: (fact) => when(fact.effective_at), By: (fact) => fact.agent || fact.owner };
  const picker = [field("As of (UTC)", "as_of", params.as_of, { type: "datetime-local" }), field("Scratchpad", "scope", scope, { placeholder: "the common one" })];
  return [
    header("State and facts", params.as_of ? `As they were at ${params.as_of.replace("T", " ")}.` : "As they are now. Open a fact for its history."),
    card(null, form(picker, "Show", (values) => go("state", values))),
    card(
      null,
      h(".row.spread", h("h2", "State"), editable && button("Edit state", () => editState(scope, record?.content, record?.version ?? 0))),
      present.content ? [h("p.text", present.content), soft(`Written ${when(present.updated_at)}`)] : empty("No state was set."),
      record && h("details", h("summary", "History"), h(".stack", history(record.versions.slice(-20)))),
    ),
    card(
      null,
      h(".row.spread", h("h2", "Facts"), editable && button("Set a fact", setFact)),
      table(columns, facts, "No fact held then. A fact is a value with a key, such as a port or a version."),
      facts.length === PAGE && row(link("More", "state", { ...params, cursor: facts.at(-1).uid })),
    ),
  ];
}

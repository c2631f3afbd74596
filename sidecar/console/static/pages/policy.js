// The project's policy and the server's. The forms are made from the API's own schema, so no setting can be missing.

/** @import { Json, Page } from "../api.js" */
import { changed } from "../api.js";
import { field, form, toast } from "../controls.js";
import { h, header } from "../ui.js";

/** @type {Record<string, Record<string, string>>} */
const SECTIONS = {
  "Learning and sharing": {
    capture: "What hooks capture",
    share: "Share what is learned",
    default_visibility: "Default visibility",
    inject: "Hooks give agents memories",
    import_commits: "Import new commits",
    require_review: "Require review",
    owner_only_edits: "Only owners edit",
    excluded_terms: "Excluded terms, one on each line",
  },
  "Limits and retention": {
    quota_mb: "Quota in MiB",
    llm_daily_tokens: "LLM tokens a day",
    capture_days: "Days to keep captures",
    retention_days: "Days to keep what has expired",
  },
  "Background work": {
    schedule_time: "Time of the daily run",
    schedule_zone: "Time zone",
    catch_up_days: "Days to catch up",
    quiet_minutes: "Quiet minutes",
    schedule_enabled: "Run every day",
  },
  Switches: { read_enabled: "Allow reading", write_enabled: "Allow writing" },
};
/** @type {Record<string, string>} */
const LABELS = Object.assign({}, ...Object.values(SECTIONS));

/** @type {Record<string, Record<string, string>>} */
const CHOICES = {
  capture: { turns: "Conversations, commands and edits", tools: "Only commands and edits", off: "Nothing" },
  share: { notes: "At once", review: "After review", off: "Not at all" },
  default_visibility: {
    shared: "The whole project",
    owner: "Its owner",
    agent: "Its owner's agent",
    session: "Its session",
  },
};

/** @param {string} name @param {Json} schema */
const choices = (name, schema) =>
  schema.enum &&
  Object.fromEntries(schema.enum.map((/** @type {string} */ each) => [each, CHOICES[name]?.[each] ?? each]));

/** @param {Page} page @param {string} name @param {Json} schema @param {any} value */
function setting(page, name, schema, value) {
  const [label, hint] = [LABELS[name] ?? name, schema.description];
  if (schema.type === "array") return field(label, name, value.join("\n"), { rows: 3, size: "full", hint });
  if (schema.type === "boolean" || schema.enum)
    return field(label, name, value, { options: choices(name, schema), hint });
  if (schema.type === "string") return field(label, name, value, { required: true, hint });
  const [step, readOnly] = [schema.type === "integer" ? 1 : "any", name === "quota_mb" && !page.governsServer];
  return field(label, name, value, { type: "number", step, min: 0, required: true, readOnly, hint });
}

/** @param {Page} page @param {string} title @param {string} operation @param {Json} schemas @param {Json} now @param {string[]} names */
function section(page, title, operation, schemas, now, names) {
  const save = async (/** @type {Json} */ values) => {
    for (const name of names.filter((each) => schemas[each].type === "array")) {
      values[name] = values[name]
        .split("\n")
        .map((/** @type {string} */ line) => line.trim())
        .filter(Boolean);
    }
    await page.call(operation, changed(values, now));
    // The page is not redrawn, which would lose what has been typed in its other forms.
    Object.assign(now, values);
    toast(`Saved for ${operation === "set_policy" ? page.project : "every project"}.`);
  };
  return h(
    "section.card.settings",
    h("h2", title),
    form(
      names.map((name) => setting(page, name, schemas[name], now[name])),
      "Save",
      save,
    ),
  );
}

/** @param {Page} page */
export async function policy(page) {
  const [now, server, { paths }] = await Promise.all([
    page.call("get_policy"),
    page.governsServer && page.call("get_server_policy"),
    fetch("/openapi.json").then((reply) => reply.json()),
  ]);
  const fieldsAt = (/** @type {string} */ path) =>
    paths[path].patch.requestBody.content["application/json"].schema.properties;
  const [own, shared] = [fieldsAt("/v1/projects/{project}/policy"), fieldsAt("/v1/policy")];
  const others = Object.keys(own).filter((name) => !(name in LABELS));
  return [
    header("Policy", `The rules of ${page.project}.`),
    Object.entries(SECTIONS).map(([title, labels]) =>
      section(page, title, "set_policy", own, now, Object.keys(labels)),
    ),
    others.length > 0 && section(page, "Other settings", "set_policy", own, now, others),
    server &&
      section(page, "For every project on this server", "set_server_policy", shared, server, Object.keys(shared)),
  ];
}

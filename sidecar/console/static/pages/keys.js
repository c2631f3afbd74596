// Making, rotating and revoking keys.

/** @import { Json, Page } from "../api.js" */
import { given } from "../api.js";
import { ask, button, field, filters, note, reveal } from "../controls.js";
import { DAY, when } from "../time.js";
import { badge, card, h, header, pageOf, pager, row, soft, table } from "../ui.js";
import { ROLES } from "./people.js";

const SIZE = 25;
const LIVES = {
  never: "Never",
  "7d": "In 7 days",
  "30d": "In 30 days",
  "90d": "In 90 days",
  "180d": "In 6 months",
  "365d": "In a year",
};

/** @param {string} text */
const split = (text) =>
  text
    .split(",")
    .map((part) => part.trim())
    .filter(Boolean);

/** @param {Json} key */
const statusOf = (key) =>
  key.revoked_at ? "revoked" : key.expires_at && Date.parse(key.expires_at) < Date.now() ? "expired" : "working";

/** A menu of lifetimes, with the date that the chosen one gives. @param {Json} [old] */
function expiryField(old) {
  const [date, kept] = [h("span", { role: "status" }), old?.expires_at && { same: "When the old key would have" }];
  const say = (/** @type {string} */ life) => {
    const end = life === "same" ? old.expires_at : life !== "never" && Date.now() + parseInt(life) * DAY;
    date.textContent = end ? `It stops working on ${when(end)}.` : "It works until it is revoked.";
  };
  const first = kept ? "same" : "never";
  say(first);
  const onchange = (/** @type {any} */ event) => say(event.target.value);
  return field("Expires", "expires", first, { options: { ...kept, ...LIVES }, size: "full", hint: date, onchange });
}

/** @param {Json} made */
function shown(made) {
  const life = made.expires_at ? `It expires on ${when(made.expires_at)}.` : "It does not expire.";
  const secrets = {
    "The key": made.key,
    ...(made.role !== "metrics" && {
      "To attach agents": `agentmem install --url=${location.origin} --key=${made.key}`,
    }),
  };
  return () => reveal("Your new key", `It is shown only now. ${life}`, secrets);
}

/** @param {Page} page */
function create(page) {
  const onchange = (/** @type {any} */ { target }) => {
    const { projects } = target.form.elements;
    // Leaving the metrics role must not leave a key for every project behind.
    if (projects.readOnly) projects.value = page.project ?? "";
    projects.readOnly = target.value === "metrics";
    if (projects.readOnly) projects.value = "*";
  };
  const fields = [
    field("Label", "label", "", { required: true, hint: "What it is for." }),
    field("Projects", "projects", page.project, { required: true, hint: "With commas, or * for all." }),
    field("Role", "role", "write", {
      options: { ...ROLES, ...(page.governsServer && { metrics: "Metrics: read /metrics only" }) },
      onchange,
    }),
    field("Agent", "agent", "", { placeholder: "any" }),
    field("In the name of", "owner", "", {
      size: "full",
      placeholder: "nobody",
      hint: "A key in a person's name can read their private memories. That is audited, and they are told. For a teammate, send an invitation instead.",
    }),
    expiryField(),
  ];
  ask("Create a key", fields, "Create key", async ({ expires, projects, ...values }) =>
    shown(
      await page.call(
        "create_key",
        given({ ...values, projects: split(projects), expires: expires !== "never" && expires }),
      ),
    ),
  );
}

/** @param {Page} page @param {Json} key */
function controls(page, key) {
  const { id, label } = key;
  const rotated = async (/** @type {Json} */ { expires }) =>
    shown(
      await page.call(
        "rotate_key",
        given({ id, never_expires: expires === "never", expires: expires.endsWith("d") && expires }),
      ),
    );
  const rotate = () =>
    ask(
      `Rotate ${label}?`,
      [note("The old key stops working at once."), expiryField(key)],
      "Rotate",
      rotated,
      "danger",
    );
  const revoke = () =>
    ask(
      `Revoke ${label}?`,
      note("Whatever uses it stops working at once."),
      "Revoke",
      () => page.call("revoke_key", { id }).then(() => "Revoked."),
      "danger",
    );
  const edit = () => {
    const fields = [
      field("Label", "label", label, { required: true }),
      field("Projects", "projects", key.projects.join(", "), { required: true }),
    ];
    ask(`Edit ${label}`, fields, "Save", (values) =>
      page.call("update_key", { id, ...values, projects: split(values.projects) }).then(() => "Saved."),
    );
  };
  return row(button("Edit", edit), button("Rotate", rotate), button("Revoke", revoke, { tone: "danger" }));
}

/** @param {Page} page */
export async function keys(page) {
  const { q = "", status = "working" } = page.params;
  const matches = (/** @type {Json} */ key) =>
    [statusOf(key), "any"].includes(status) &&
    [key.id, key.label, key.owner, ...key.projects].join("\n").toLowerCase().includes(q.toLowerCase());
  const found = pageOf(page, (await page.call("list_keys")).filter(matches).reverse(), SIZE);
  /** @type {Record<string, (key: Json) => unknown>} */
  const columns = {
    Key: (key) => [h("strong", key.label), soft(key.id)],
    Person: (key) => [
      key.owner.startsWith("key:") ? "nobody" : key.owner,
      key.made_by && soft(`made by ${key.made_by}`),
    ],
    Access: (key) => [badge(key.role), " ", key.projects.join(", ")],
    "Last used": (key) => when(key.used_at),
    Expires: (key) => when(key.expires_at),
    Actions: (key) => (statusOf(key) === "working" ? controls(page, key) : badge(statusOf(key), "bad")),
  };
  return [
    header(
      "Keys",
      null,
      button("Create a key", () => create(page), { tone: "primary" }),
    ),
    filters(page, [
      field("Label, person or project", "q", q, { type: "search", size: "wide" }),
      field("Status", "status", status, { options: ["working", "expired", "revoked", "any"] }),
    ]),
    card(null, table(columns, found.items, "No such key."), pager(page, found, SIZE)),
  ];
}

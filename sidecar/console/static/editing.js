// Adding and changing memories.

/** @import { Json, Page } from "./api.js" */
import { changed, given } from "./api.js";
import { action, ask, button, field, note } from "./controls.js";
import { isAnothersPrivate, nounOf } from "./records.js";
import { startOf, zone } from "./time.js";
import { clip, counted, h, soft } from "./ui.js";

const AUDIENCES = { shared: "The whole project", owner: "Only me" };
const STATUSES = { enabled: "Enabled: agents get it", draft: "Draft", disabled: "Disabled", retired: "Retired" };
const VERBS = { archive: "Archived", forget: "Retracted", restore: "Restored", purge: "Purged" };

/** @param {Json} reply @param {string} message */
function outcome(reply, message) {
  const secrets = reply.redacted ? " A secret was taken out of it." : "";
  return (reply.review ? "It waits for an admin's review." : message) + secrets;
}

/** @param {string} text */
const listed = (text) =>
  text
    .split(",")
    .map((each) => each.trim())
    .filter(Boolean);

/** @param {string} label @param {string} [placeholder] */
const words = (label, placeholder) =>
  field(label, "content", "", { rows: 4, required: true, size: "full", placeholder });

/** @type {Record<string, {fields: () => unknown[], store: (values: Json) => Json}>} */
const KINDS = {
  rule: {
    fields: () => [words("The rule, with its reason", "We never log phone numbers, because ...")],
    store: (values) => {
      // An id of its own, or a rule that starts with the same words would be overwritten.
      const id = `rule-${crypto.getRandomValues(new Uint32Array(1))[0].toString(16)}`;
      return { type: "principle", data: { id, name: clip(values.content.trim().split("\n")[0], 60), ...values } };
    },
  },
  note: {
    fields: () => [
      words("What was decided, why, and the exact values"),
      field("Files that it is about", "files", "", { size: "full", hint: "Paths, with commas between them." }),
    ],
    store: ({ files, ...values }) => ({
      type: "event",
      data: {
        type: "decision",
        title: clip(values.content.trim().split("\n")[0], 100),
        files: listed(files ?? ""),
        ...values,
      },
    }),
  },
  fact: {
    fields: () => [
      field("Key", "key", "", { required: true, hint: "The same key again gives the fact a new value." }),
      field("Subject", "subject", "", { hint: "If several things have this key." }),
      words("The fact", "The API listens on port 8080."),
      field("Takes effect", "effective_at", "", {
        type: "date",
        size: "full",
        hint: `Empty or today means now. Another day means its start in ${zone}.`,
      }),
    ],
    store: ({ effective_at: day, ...values }) => {
      const isToday = day && new Date(startOf(day)).toDateString() === new Date().toDateString();
      return { type: "fact", data: { ...values, ...given({ effective_at: !isToday && startOf(day) }) } };
    },
  },
  skill: {
    fields: () => [
      field("Name", "name", "", { required: true }),
      field("Status", "status", "enabled", { options: STATUSES }),
      field("When to use it", "trigger", "", { required: true, size: "full" }),
      words("The steps"),
    ],
    store: (values) => ({ type: "skill", data: { ...values, expected_version: 0 } }),
  },
};

/** @param {Page} page @param {string} kind @param {string} [tone] */
export function addButton(page, kind, tone) {
  const { fields, store } = KINDS[kind];
  const save = async (/** @type {Json} */ values) => {
    const reply = await page.call("store", store(given(values))).catch((error) => {
      throw error.message.startsWith("expected_version") ? new Error("A skill has that name already.") : error;
    });
    return outcome(reply, `The ${kind} is added.`);
  };
  const common = () => [
    field("Who gets it", "visibility", "shared", { options: AUDIENCES }),
    field("Pin it, so that every session gets it whole", "pinned", false),
  ];
  return (
    page.may("write") &&
    button(`Add a ${kind}`, () => ask(`Add a ${kind}`, [fields(), common()], "Add", save), { tone })
  );
}

export const ADDABLE = Object.keys(KINDS);

/** @param {string} text */
function parsed(text) {
  try {
    return text.trim() ? JSON.parse(text) : null;
  } catch {
    throw new Error('Value: it must be JSON, such as 8080 or "eu-west", or empty.');
  }
}

/** @param {Page} page @param {Json} record */
function edit(page, record) {
  const value = (record.value ?? null) === null ? "" : JSON.stringify(record.value);
  const valueField =
    record.kind === "fact" &&
    field("Value", "value", value, {
      size: "full",
      hint: "As JSON, for scripts. It is cleared when you change the text, so enter the new one.",
    });
  // The old value must not outlive the text that it went with.
  const clearValue = () =>
    valueField && valueField.querySelector("input").value === value && (valueField.querySelector("input").value = "");
  const audiences = {
    ...AUDIENCES,
    ...(record.visibility in AUDIENCES ? {} : { [record.visibility]: `Only that ${record.visibility} of mine` }),
  };
  const fields = [
    field("Text", "content", record.content, { rows: 8, size: "full", required: true, oninput: clearValue }),
    valueField,
    "title" in record && field("Title", "title", record.title, { size: "full" }),
    "name" in record && field("Name", "name", record.name, { size: "full" }),
    "trigger" in record && field("When to use it", "trigger", record.trigger, { size: "full" }),
    record.kind === "skill" && field("Status", "status", record.status, { options: STATUSES }),
    record.owner === page.me.owner && field("Who gets it", "visibility", record.visibility, { options: audiences }),
    field("Tags, with commas", "tags", record.tags.join(", ")),
    field("Importance", "importance", record.importance, {
      type: "number",
      min: 0,
      max: 1,
      step: "any",
      required: true,
    }),
  ];
  ask(`Edit this ${nounOf(record)}`, fields, "Save", async (values) => {
    const data = changed(values, { ...record, value, tags: record.tags.join(", ") });
    if (!Object.keys(data).length) return "Nothing was changed.";
    if ("tags" in data) data.tags = listed(data.tags);
    if ("value" in data) data.value = parsed(data.value);
    // A heading that only repeated the old text would contradict the new.
    const heading = record.kind === "principle" ? "name" : "title";
    const repeats = record[heading] && record.content.startsWith(record[heading].replace(/…$/, ""));
    if (data.content && repeats) data[heading] ??= clip(data.content.trim().split("\n")[0], 60);
    return outcome(
      await page.call("update", { id: record.uid, data: { ...data, expected_version: record.version } }),
      "Saved.",
    );
  });
}

/** @param {Page} page @param {Json} record @param {Json} data @param {string} message */
export const update = async (page, record, data, message) =>
  outcome(await page.call("update", { id: record.uid, data }), message);

/** @param {Page} page @param {keyof typeof VERBS} name @param {string[]} ids */
export async function apply(page, name, ids) {
  const reply = await page.call("bulk", { action: name, ids });
  const more = reply.withdrawn.length
    ? ` ${counted(reply.withdrawn.length, "memory", "memories")} that rested on it went too.`
    : "";
  const back = name === "forget" ? " To restore, show the retracted ones under All memories." : "";
  return `${VERBS[name]} ${counted(reply.changed.length, "memory", "memories")}.${more}${back}`;
}

/** Lists all that a purge takes, and asks. @param {Page} page @param {string[]} ids @param {() => void} [after] */
export async function confirmPurge(page, ids, after) {
  const plan = await page.call("bulk", { action: "purge", ids, dry_run: true });
  const group = (/** @type {string} */ heading, /** @type {Json[]} */ all) =>
    all.length > 0 && [
      h("h3", `${heading} (${all.length})`),
      h(
        "ul",
        all.map((each) => h("li", each.title ?? "Someone's private memory or capture")),
      ),
    ];
  const listing = note(
    group("Erased with every version", plan.changed),
    group("Retracted, because they rest on those", plan.withdrawn),
    soft("This cannot be undone. Backups and exports keep their copies."),
  );
  const purge = async () => {
    const message = await apply(page, "purge", ids);
    after?.();
    return message;
  };
  ask("Purge for good?", listing, "Purge", purge, "danger");
}

/** @param {Page} page @param {Json} record @param {Json} policy */
export const mayChange = (page, record, policy) =>
  page.may("write") &&
  !isAnothersPrivate(page, record) &&
  (!policy.owner_only_edits || record.owner === page.me.owner || page.may("admin"));

/** What this person may do to a memory. @param {Page} page @param {Json} record @param {Json} policy */
export function controls(page, record, policy) {
  if (!mayChange(page, record, policy)) return [];
  const { uid, lifecycle, pinned } = record;
  const pin = () =>
    update(page, record, { pinned: !pinned }, pinned ? "Unpinned." : "Pinned: new sessions start with it.");
  return [
    lifecycle !== "forgotten" && button("Edit", () => edit(page, record), { key: "e" }),
    lifecycle === "active" && action(pinned ? "Unpin" : "Pin", pin, { key: "p" }),
    lifecycle !== "active" && action("Restore", () => apply(page, "restore", [uid]), { key: "r" }),
    lifecycle !== "forgotten" && action("Retract", () => apply(page, "forget", [uid]), { key: "d" }),
  ];
}

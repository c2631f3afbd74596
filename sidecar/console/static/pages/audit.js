// Who changed keys and policies, or acted on data in bulk.

/** @import { Json, Page } from "../api.js" */
import { field, filters } from "../controls.js";
import { when } from "../time.js";
import { badge, card, h, header, pager, soft, table } from "../ui.js";
import { personField } from "./people.js";

const SIZE = 50;
/** @type {Record<string, string>} */
const ACTIONS = {
  key_create: "Made a key",
  key_update: "Changed a key",
  key_rotate: "Rotated a key",
  key_revoke: "Revoked a key",
  invite: "Invited someone",
  grant_create: "Signed a program in",
  grant_revoke: "Signed a program out",
  policy: "Changed the policy",
  read_private: "Read private memories",
  purge: "Purged",
  undo: "Undid writes",
  import: "Imported",
  export: "Exported",
  sync: "Synced git",
  delete_project: "Erased the project",
  llm: "Changed the LLM",
  backup: "Backed up",
  restore: "Restored a backup",
};

/** @param {Json} entry */
function detail({ detail: all, subject, opens_private_of }) {
  const pairs = Object.entries(all).filter(
    ([name, value]) => !(subject && (name === "id" || value === `key:${all.id}`)),
  );
  const spelled = pairs.map(
    ([name, value]) => `${name.replaceAll("_", " ")}: ${Array.isArray(value) ? value.length : value}`,
  );
  return [
    subject && h("p", subject),
    soft(spelled.join(", ")),
    opens_private_of && badge(`can read ${opens_private_of}'s private memories`, "bad"),
  ];
}

/** @param {Page} page */
export async function audit(page) {
  const { scope, action, owner } = page.params;
  const [people, found] = await Promise.all([
    page.call("people"),
    page.list(scope === "server" ? "get_server_audit" : "get_audit", {
      action,
      owner,
      limit: SIZE,
      cursor: page.cursor,
    }),
  ]);
  /** @type {Record<string, (entry: Json) => unknown>} */
  const columns = {
    When: (entry) => when(entry.at),
    ...(scope === "server" && { Project: (entry) => entry.project }),
    Who: (entry) => [
      entry.owner_name,
      entry.key_label && entry.key_label !== entry.owner_name && soft(`with ${entry.key_label}`),
    ],
    Action: (entry) => ACTIONS[entry.action] ?? entry.action,
    Detail: detail,
  };
  const fields = [
    field("Action", "action", action, { options: { "": "any", ...ACTIONS } }),
    personField("Who", [...people, { owner: "local:cli", name: "the admin, on the server" }], owner),
    page.governsServer && field("Of", "scope", scope, { options: { "": "this project", server: "the whole server" } }),
  ];
  return [
    header("Audit log"),
    filters(page, fields),
    card(null, table(columns, found.items, "Nothing matches."), pager(page, found, SIZE)),
  ];
}

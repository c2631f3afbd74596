// Who is connected, inviting a teammate, and the projects.

/** @import { Json, Page } from "../api.js" */
import { ask, button, field, note, reveal } from "../controls.js";
import { othersKeys } from "../health.js";
import { when } from "../time.js";
import { alert, badge, card, counted, details, h, header, link, pageOf, pager, row, soft, table } from "../ui.js";
import { programs } from "./consent.js";

const SIZE = 50;
export const ROLES = {
  read: "Read: gets memories",
  write: "Write: also adds and corrects",
  admin: "Admin: also manages",
};

/** @param {string} label @param {Json[]} everyone @param {string} [value] @param {string} [none] */
export function personField(label, everyone, value, none = "anyone") {
  const names = Object.fromEntries(everyone.map((each) => [each.owner, each.name]));
  return field(label, "owner", value, { options: { "": none, ...(value && { [value]: value }), ...names } });
}

/** @param {Page} page */
function invite(page) {
  const fields = [
    field("Their name", "name", "", { required: true, hint: "As teammates will see it." }),
    field("Role", "role", "write", { options: ROLES, hint: `In ${page.project}.` }),
  ];
  ask("Invite a teammate", fields, "Invite", async (values) => {
    const made = await page.call("invite", { ...values, projects: [page.project] });
    const about = `Send ${made.name} this line, to run in their clone. It works once, until ${when(made.expires_at)}.`;
    return () =>
      reveal("The invitation", about, { "The line": `agentmem join ${made.url ?? location.origin} ${made.token}` });
  });
}

/** @param {Page} page */
export async function people(page) {
  const [everyone, own, grants] = await Promise.all(
    ["people", "my_keys", "list_grants"].map((name) => page.call(name)),
  );
  const host = (/** @type {Json} */ person, /** @type {Json} */ each) =>
    details(
      link(each.agent ?? "no agent", page.href("sessions", { owner: person.owner, host: each.agent })),
      each.last_hook_at ? `hooks last worked ${when(each.last_hook_at)}` : `tools only, last ${when(each.last_at)}`,
      counted(each.sessions, "session"),
    );
  /** @type {Record<string, (person: Json) => unknown>} */
  const columns = {
    Person: (person) => h("strong", person.name),
    Role: (person) =>
      person.roles.length ? row(person.roles.map((/** @type {string} */ role) => badge(role))) : soft("no working key"),
    Agents: (person) =>
      person.hosts.length
        ? person.hosts.map((/** @type {Json} */ each) => host(person, each))
        : soft("None has connected"),
    "Key last used": (person) => when(person.used_at),
  };
  /** @type {Record<string, (key: Json) => unknown>} */
  const keyColumns = {
    Key: (key) => key.label,
    Role: (key) => key.role,
    Made: (key) => when(key.created_at),
    By: (key) => (key.made_by ? badge(key.made_by, "bad") : "you"),
    "Last used": (key) => when(key.used_at),
  };
  const warning = othersKeys(page, own);
  return [
    header(
      "People",
      page.may("admin") ? `Everyone in ${page.project}.` : "An admin sees everyone.",
      page.may("admin") && button("Invite a teammate", () => invite(page), { tone: "primary" }),
    ),
    warning && alert(warning),
    card(null, table(columns, everyone, "Nobody yet.")),
    programs(page, grants),
    card("Keys in your name", table(keyColumns, own, "None: you are signed in as the local admin.")),
  ];
}

/** @param {Page} page */
function create(page) {
  ask("Create a project", field("Name", "name", "", { required: true, size: "full" }), "Create", async ({ name }) => {
    const project = name.trim();
    if (page.projects.some((each) => each.name === project && each.created_at))
      throw new Error("A project has that name already.");
    await page.call("set_policy", { project }); // a project exists from its first write
    return () => page.go("people", { project });
  });
}

/** @param {Page} page @param {string} project */
function erase(page, project) {
  const fields = [
    note("This erases all its memories, history, jobs and policy, for good. Its keys and audit log stay."),
    field("Type its name", "confirm", "", { required: true, size: "full", autocomplete: "off" }),
  ];
  const work = async (/** @type {Json} */ values) =>
    `Erased ${counted((await page.call("delete_project", { project, ...values })).erased, "memory", "memories")}.`;
  ask(`Erase ${project}?`, fields, "Erase", work, "danger");
}

/** @param {Page} page */
export async function projects(page) {
  /** @type {Record<string, (project: Json) => unknown>} */
  const columns = {
    Project: (each) => link(each.name, page.href("knowledge", { project: each.name })),
    Created: (each) => (each.created_at ? when(each.created_at) : "still empty"),
    "Last write": (each) => when(each.updated_at),
  };
  const found = pageOf(page, page.projects, SIZE);
  if (page.may("admin"))
    columns.Actions = (each) => each.created_at && button("Erase", () => erase(page, each.name), { tone: "danger" });
  return [
    header(
      "Projects",
      !page.governsServer && "Creating one needs an admin key on every project.",
      page.governsServer && button("Create a project", () => create(page), { tone: "primary" }),
    ),
    card(
      null,
      table(columns, found.items, "No project yet. Create one, or run agentmem up in a repository."),
      pager(page, found, SIZE),
    ),
  ];
}

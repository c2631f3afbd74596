// Asks a person whether a program may act for them, and lists the programs that may.

/** @import { Json, Page } from "../api.js" */
import { post } from "../api.js";
import { action, button, field, form } from "../controls.js";
import { when } from "../time.js";
import { alert, card, facts, h, row, soft, table } from "../ui.js";

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];
/** @type {Record<string, string>} */
const ROLES = { read: "Read only", write: "Read, add, correct and forget" };

/** @param {Page} page */
export async function consent(page) {
  const request = { client: page.params.client, request: page.params.request };
  const { name, published_by, returns_to, roles } = await post("consent", request);
  const { host, hostname } = new URL(returns_to);
  const answer = async (/** @type {Json} */ values) =>
    location.replace((await post("consent", { ...request, ...values })).go_to);
  const options = Object.fromEntries(roles.map((/** @type {string} */ role) => [role, ROLES[role]]));
  const names = page.projects.map((each) => each.name);
  // A key on every project may also name one that has no memories yet.
  const choice = page.me.projects.includes("*") ? { hint: "Choose one, or name a new one." } : { options: names };
  const project = field("Project", "project", page.project, { required: true, size: "full", ...choice });
  project.querySelector("input")?.setAttribute("list", "projects");
  const fields = [
    project,
    h(
      "datalist",
      { id: "projects" },
      names.map((value) => h("option", { value })),
    ),
    field("It may", "role", roles.at(-1), { options, size: "full" }),
  ];
  return [
    h("p", h("strong", name), ` asks to use the team's memory as ${page.me.name}, your private memories included.`),
    facts({
      "Returns to": [
        h("strong", host),
        LOOPBACK.includes(hostname) && " (a program on this computer)",
        soft(returns_to),
      ],
      "Described at": published_by && new URL(published_by).host,
    }),
    alert(
      "A program chooses its own name. Allow it only if you have just asked it to connect, and you know that address.",
    ),
    form(fields, "Allow", (values) => answer({ ...values, allow: true })),
    row(button("Refuse", () => answer({ allow: false }))),
  ];
}

/** @param {Page} page @param {Json[]} grants */
export function programs(page, grants) {
  const revoke = (/** @type {Json} */ grant) =>
    page.call("revoke_grant", { id: grant.id }).then(() => `${grant.client} is signed out.`);
  /** @type {Record<string, (grant: Json) => unknown>} */
  const columns = {
    Program: (grant) => [grant.client, soft(new URL(grant.redirect_uri).host)],
    Person: (grant) => grant.owner_name,
    Access: (grant) => `${grant.role} on ${grant.project}`,
    "Last renewed": (grant) => when(grant.refreshed_at),
    Actions: (grant) => action("Revoke", () => revoke(grant), { tone: "danger" }),
  };
  return grants.length > 0 && card("Programs signed in with OAuth", table(columns, grants, ""));
}

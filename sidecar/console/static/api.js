// Calls to the server, and the state that the URL holds.

/** @typedef {Record<string, any>} Json A reply, or arguments. docs/reference.md and /openapi.json give the fields. */
/** @typedef {Record<string, string>} Params */
/** @typedef {{items: Json[], total: number, next: string | null}} Listing */

const ROLES = ["read", "write", "admin"];

/** A call that failed. Its status is 0 if agentmem did not answer. */
export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {Json} body @returns {Promise<[any, Headers]>} */
async function send(path, body) {
  const headers = { "Content-Type": "application/json", "X-Agentmem-Console": "1" };
  let response, reply;
  try {
    response = await fetch(`/admin/${path}`, { method: "POST", headers, body: JSON.stringify(body) });
    reply = await response.json(); // this fails on a proxy's error page
  } catch {
    throw new Refusal("The server cannot be reached.", 0);
  }
  if (response.ok) return [reply, response.headers];
  const refusal = new Refusal(reply.error?.message ?? `The server answered ${response.status}.`, response.status);
  if (response.status === 401 && path !== "signin") dispatchEvent(new CustomEvent("signedout", { detail: refusal }));
  throw refusal;
}

/** @param {string} path @param {Json} [body] */
export const post = async (path, body = {}) => (await send(path, body))[0];

/** Without the empty values. @param {Json} values @returns {Json} */
export const given = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value));

/** @param {Json} values @param {Json} before @returns {Json} */
export const changed = (values, before) =>
  Object.fromEntries(
    Object.entries(values).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name] ?? "")),
  );

export function route() {
  const [, name, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)/);
  return { name: name || "knowledge", params: Object.fromEntries(new URLSearchParams(query)) };
}

export const refresh = () => dispatchEvent(new Event("hashchange"));

/** One drawing of a page. Its controls keep the project that it was drawn for, whatever the URL says later. */
export class Page {
  /** @param {string} name @param {Params} params @param {Json} me @param {Json[]} projects */
  constructor(name, params, me, projects) {
    this.name = name;
    this.params = params;
    this.me = me;
    this.projects = projects;
    /** @type {string | undefined} */
    this.project = params.project || (projects.find((each) => each.updated_at) ?? projects[0])?.name;
  }

  /** @param {string} operation @param {Json} [args] */
  call(operation, args = {}) {
    return post(`api/${operation}`, { project: this.project, ...args });
  }

  /** @param {string} operation @param {Json} args @returns {Promise<Listing>} */
  async list(operation, args) {
    const [items, headers] = await send(`api/${operation}`, { project: this.project, ...given(args) });
    return { items, total: Number(headers.get("X-Total-Count") ?? items.length), next: headers.get("X-Next-Cursor") };
  }

  /** The cursors that led to this page of a list, oldest first. */
  get trail() {
    return this.params.trail?.split("~") ?? [];
  }

  get cursor() {
    return this.trail.at(-1);
  }

  /** @param {string} role */
  may(role) {
    return ROLES.indexOf(this.me.role) >= ROLES.indexOf(role);
  }

  get governsServer() {
    return this.may("admin") && this.me.projects.includes("*");
  }

  /** @param {string} name @param {Json} [params] */
  href(name, params = {}) {
    return `#/${name}?${new URLSearchParams(given({ project: this.project, ...params }))}`;
  }

  /** @param {string} name @param {Json} [params] */
  go(name, params) {
    if (location.hash === this.href(name, params)) refresh();
    else location.hash = this.href(name, params);
  }
}

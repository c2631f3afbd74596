// Calls to the server, and the state that the URL holds.

export const me = {};

export async function post(path, body) {
  const headers = { "Content-Type": "application/json", "X-Agentmem-Console": "1" };
  const response = await fetch(`/admin/${path}`, { method: "POST", headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The server does not answer.");
  });
  const reply = await response.json().catch(() => ({ error: { message: `The server answered ${response.status}.` } }));
  if (response.ok) return reply;
  const error = Object.assign(new Error(reply.error.message), { status: response.status });
  if (response.status === 401 && path !== "signin") dispatchEvent(new CustomEvent("signedout", { detail: error }));
  throw error;
}

// Naming an agent opens that agent's private memories, if they are this key's owner's.
export function api(operation, args = {}) {
  const { page, params } = route();
  const asAgent = page === "memory" || ["recall", "search", "context"].includes(operation);
  return post(`api/${operation}`, { project: me.project, as_agent: asAgent ? params.agent : null, ...args });
}

export const changed = (values, before) =>
  Object.fromEntries(Object.entries(values).filter(([name, value]) => String(value) !== String(before[name] ?? "")));

export const may = (role) => ["read", "write", "admin"].indexOf(me.role) >= ["read", "write", "admin"].indexOf(role);
export const governsServer = () => may("admin") && me.projects.includes("*");

export const given = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value));

export function route() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)/);
  return { page: page || "overview", params: Object.fromEntries(new URLSearchParams(query)) };
}

export const href = (page, params = {}) => `#/${page}?${new URLSearchParams(given({ project: me.project, ...params }))}`;

export const refresh = () => dispatchEvent(new Event("hashchange"));

export function go(page, params) {
  if (location.hash === href(page, params)) refresh();
  else location.hash = href(page, params);
}

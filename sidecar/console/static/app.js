// Signing in, the frame, and which page is shown.

import { api, go, governsServer, href, may, me, post, refresh, route } from "./api.js";
import { jobs } from "./pages/jobs.js";
import { context, lab } from "./pages/lab.js";
import { memories } from "./pages/memories.js";
import { memory } from "./pages/memory.js";
import { firstSteps, overview } from "./pages/overview.js";
import { review, skills } from "./pages/review.js";
import { session, sessions } from "./pages/sessions.js";
import { audit, keys, llm, policy } from "./pages/settings.js";
import { state } from "./pages/state.js";
import { button, card, empty, field, form, h, row, soft } from "./ui.js";

const admin = () => may("admin");
/** @type {Record<string, [menuLabel: string | null, draw: Function, mayOpen?: () => boolean]>} */
const PAGES = {
  overview: ["Overview", overview],
  memories: ["Memories", memories],
  memory: [null, memory],
  state: ["State and facts", state],
  lab: ["Search lab", lab],
  context: ["Context preview", context],
  sessions: ["Sessions", sessions],
  session: [null, session],
  review: ["Review inbox", review],
  skills: ["Skills", skills],
  jobs: ["Digests and jobs", jobs],
  keys: ["Keys", keys, admin],
  policy: ["Policy", policy, admin],
  audit: ["Audit log", audit, admin],
  llm: ["LLM", llm, governsServer],
};
const PARENTS = { memory: "memories", session: "sessions" };
const NEED_NO_PROJECT = ["keys", "llm"];

const app = document.getElementById("app");
const root = document.documentElement;
const brand = () => h(".brand", h("img", { src: "/admin/static/icon.svg", alt: "", width: 24, height: 24 }), "agentmem");
let latest = 0;

function signIn(message) {
  latest++;
  document.querySelector("dialog")?.close();
  const key = field("API key", "key", "", { type: "password", required: true, autocomplete: "off", size: "full" });
  const entry = form(key, "Sign in", (values) => post("signin", values).then(refresh));
  const help = soft("Paste a key, or run ", h("code", "agentmem console"), " for a one-time link.");
  app.replaceChildren(h("main.signin", card(null, brand(), message && h("p.error", { role: "alert" }, message), entry, help)));
  key.querySelector("input").focus();
}

function toggleTheme() {
  const dark = (root.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
}

function frame(page, main) {
  const picker = field("Project", "project", me.project, { options: me.known.map((each) => each.name) });
  picker.onchange = (event) => go(PARENTS[page] || page, { project: event.target.value });
  const links = Object.entries(PAGES)
    .filter(([, [label, , allowed]]) => label && (!allowed || allowed()))
    .map(([name, [label]]) => h("a", { href: href(name), ariaCurrent: name === (PARENTS[page] || page) ? "page" : null }, label));
  const leave = button("Sign out", () => post("signout", {}).then(() => signIn()));
  const account = [soft(`${me.owner} · ${me.role}`), row(button("Theme", toggleTheme), leave)];
  return h(".shell", h("aside", h("div", brand(), me.project && picker, h("nav", { ariaLabel: "Pages" }, links), account)), main);
}

async function draw(page, params) {
  const [, render, allowed] = Object.hasOwn(PAGES, page) ? PAGES[page] : [];
  if (!render || (allowed && !allowed())) return card(null, empty("There is no such page for this key."));
  try {
    return await (me.project || NEED_NO_PROJECT.includes(page) ? render(params) : firstSteps());
  } catch (error) {
    return card("This page cannot be shown", h("p.error", { role: "alert" }, error.message), row(button("Try again", refresh), button("Start over", () => go(PARENTS[page] || page))));
  }
}

async function show() {
  const [turn, { page, params }] = [++latest, route()];
  app.querySelector("main")?.setAttribute("aria-busy", "true");
  try {
    if (page === "signin") {
      history.replaceState(null, "", "#/overview");
      await post("signin", { token: params.token });
      return show();
    }
    const [identity, known] = await Promise.all([api("whoami", { project: null }), api("list_projects", { project: null })]);
    Object.assign(me, identity, { known, project: params.project || known[0]?.name });
    if (me.project && !known.some((each) => each.name === me.project)) known.push({ name: me.project });
    // Pinned in the URL, so that a new project cannot take this one's place between two clicks.
    if (!params.project && turn === latest) history.replaceState(null, "", href(page, params));
  } catch (error) {
    return signIn(error.message === "sign in to continue" ? "" : error.message);
  }
  const main = h("main", { tabIndex: -1 }, await draw(page, params));
  if (turn !== latest) return;
  const [focused, moved] = [document.activeElement.getAttribute("name"), page !== root.dataset.page];
  app.replaceChildren(frame(page, main));
  document.title = `${main.querySelector("h1")?.textContent || "Console"} · agentmem`;
  root.dataset.page = page;
  if (moved) {
    scrollTo(0, 0);
    document.querySelector("dialog")?.close();
  }
  ((!moved && focused && document.getElementsByName(focused)[0]) || main).focus({ preventScroll: true });
}

if (localStorage.theme) root.dataset.theme = localStorage.theme;
addEventListener("hashchange", show);
addEventListener("signedout", (/** @type {CustomEvent<Error>} */ { detail }) => signIn(detail.message === "sign in to continue" ? "" : detail.message));
show();

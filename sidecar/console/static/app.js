// Signing in, the frame, and which page is shown.

/** @import { Child } from "./ui.js" */
import { Page, post, refresh, route } from "./api.js";
import { button, field, form } from "./controls.js";
import { onKey, rememberFocus } from "./keyboard.js";
import { audit } from "./pages/audit.js";
import { consent } from "./pages/consent.js";
import { jobs } from "./pages/jobs.js";
import { keys } from "./pages/keys.js";
import { knowledge } from "./pages/knowledge.js";
import { lab } from "./pages/lab.js";
import { llm } from "./pages/llm.js";
import { memories } from "./pages/memories.js";
import { memory } from "./pages/memory.js";
import { overview } from "./pages/overview.js";
import { people, projects } from "./pages/people.js";
import { policy } from "./pages/policy.js";
import { preview } from "./pages/preview.js";
import { review } from "./pages/review.js";
import { session, sessions } from "./pages/sessions.js";
import { state } from "./pages/state.js";
import { zone } from "./time.js";
import { alert, card, empty, h, header, row, soft } from "./ui.js";

/** @typedef {{label?: string, draw: (page: Page) => Promise<Child>, needs?: "admin" | "server", parent?: string}} Entry */
/** @type {Record<string, Record<string, Entry>>} */
const MENU = {
  Memory: {
    knowledge: { label: "What the team knows", draw: knowledge },
    review: { label: "Review inbox", draw: review },
    memories: { label: "All memories", draw: memories },
    memory: { draw: memory, parent: "memories" },
    state: { label: "State and facts", draw: state },
  },
  Agents: {
    preview: { label: "Preview", draw: preview },
    sessions: { label: "Sessions", draw: sessions },
    session: { draw: session, parent: "sessions" },
    lab: { label: "Search lab", draw: lab },
    overview: { label: "Overview", draw: overview },
    jobs: { label: "Digests and jobs", draw: jobs },
  },
  Settings: {
    people: { label: "People", draw: people },
    projects: { label: "Projects", draw: projects },
    keys: { label: "Keys", draw: keys, needs: "admin" },
    policy: { label: "Policy", draw: policy, needs: "admin" },
    audit: { label: "Audit log", draw: audit, needs: "admin" },
    llm: { label: "LLM", draw: llm, needs: "server" },
  },
};
const PAGES = new Map(Object.values(MENU).flatMap((group) => Object.entries(group)));
// Addresses that people may have kept.
const FORMER = new Map([
  ["context", "preview"],
  ["skills", "knowledge?list=skills"],
]);
const NEED_NO_PROJECT = ["keys", "llm", "projects"];

const app = document.getElementById("app");
const root = document.documentElement;
const brand = () =>
  h(".brand", h("img", { src: "/admin/static/icon.svg", alt: "", width: 24, height: 24 }), "agentmem");
let latest = 0;

const closeDialogs = () => document.querySelectorAll("dialog:not([data-stays])").forEach((each) => each.remove());

/** @param {string} title @param {...Child} content */
function alone(title, ...content) {
  latest++;
  closeDialogs();
  document.title = `${title} · agentmem`;
  root.dataset.page = "";
  app.replaceChildren(h("main.signin", card(null, brand(), h("h1", title), content)));
  /** @type {HTMLElement} */ (app.querySelector("[name=key]"))?.focus();
}

/** @param {string} [message] */
function signIn(message) {
  // Several calls can be refused at once. Drawing the form for each would wipe a key that is being entered.
  if (app.querySelector(".signin [name=key]")) return;
  const key = field("API key", "key", "", { type: "password", required: true, autocomplete: "off", size: "full" });
  const entry = form(key, "Sign in", (values) => {
    // Opening the link would leave the consent page, and may sign in at another address of this server.
    const token = values.key.match(/#\/signin\?token=([\w-]+)/)?.[1];
    return post("signin", token ? { token } : values).then(refresh);
  });
  const help = soft("Paste a key, or the one-time link that ", h("code", "agentmem console"), " prints.");
  const title = route().name === "consent" ? "Sign in to connect a program" : "Sign in";
  alone(title, message && message !== "sign in to continue" && alert(message), entry, help);
}

async function signOut() {
  await post("signout");
  history.replaceState(null, "", location.pathname); // the next person must not land in this one's project
  signIn();
}

function toggleTheme() {
  const now = root.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.theme = root.dataset.theme = now === "dark" ? "light" : "dark";
}

/** @param {Page} page @param {Entry} entry */
const isAllowed = (page, { needs }) => !needs || (needs === "admin" ? page.may("admin") : page.governsServer);

/** @param {Page} page @param {HTMLElement} main */
function frame(page, main) {
  const section = PAGES.get(page.name)?.parent ?? page.name;
  const names = [...new Set([...page.projects.map((each) => each.name), page.project])];
  const onchange = (/** @type {any} */ event) => page.go(section, { project: event.target.value });
  const groups = Object.entries(MENU).map(([heading, entries]) => [
    h("p.group", heading),
    Object.entries(entries)
      .filter(([, entry]) => entry.label && isAllowed(page, entry))
      .map(([name, { label }]) =>
        h("a", { href: page.href(name), ariaCurrent: name === section ? "page" : null }, label),
      ),
  ]);
  const account = h(
    ".account",
    soft(`${page.me.name} · ${page.me.role}`, h("br"), `Times are in ${zone}`),
    row(button("Theme", toggleTheme), button("Sign out", signOut)),
  );
  const toggle = button("Menu", () => (toggle.ariaExpanded = String(side.classList.toggle("open"))), { tone: "menu" });
  toggle.ariaExpanded = "false";
  const side = h(
    "aside",
    h(".row.spread", brand(), toggle),
    page.project && field("Project", "project", page.project, { options: names, onchange }),
    h(".folding", h("nav", { ariaLabel: "Pages" }, groups), account),
  );
  return h(
    ".shell",
    button("Skip to the content", () => main.focus(), { tone: "skip" }),
    side,
    main,
  );
}

/** @param {Page} page */
async function draw(page) {
  const entry = PAGES.get(page.name);
  if (!entry || !isAllowed(page, entry))
    return [header("Not found"), card(null, empty("There is no such page for this key."))];
  try {
    return await (page.project || NEED_NO_PROJECT.includes(page.name) ? entry.draw : projects)(page);
  } catch (error) {
    const ways = row(
      button("Try again", refresh),
      button("Start over", () => page.go(entry.parent ?? page.name)),
    );
    return [header("This page cannot be shown"), card(null, alert(error.message), ways)];
  }
}

async function open() {
  const { name, params } = route();
  if (name === "signin") {
    await post("signin", { token: params.token });
    history.replaceState(null, "", location.pathname);
  } else if (FORMER.has(name)) {
    const [now, query] = FORMER.get(name).split("?");
    history.replaceState(null, "", `#/${now}?${new URLSearchParams(params)}&${query ?? ""}`);
  }
  const [me, known] = await Promise.all([post("api/whoami"), post("api/list_projects")]);
  const here = route();
  // The URL may be left from someone else's sign-in.
  if (!me.projects.includes("*") && !me.projects.includes(here.params.project)) delete here.params.project;
  return new Page(here.name, here.params, me, known);
}

/** @param {import("./api.js").Refusal} error */
function refuse({ status, message }) {
  if (status === 401) {
    if (route().name === "signin") {
      history.replaceState(null, "", location.pathname); // the link is spent
      app.replaceChildren(); // so that the form is drawn again, with the reason
    }
    return signIn(message);
  }
  const title = status ? "The server cannot answer" : "The server cannot be reached";
  alone(title, status > 0 && alert(message), soft("You are not signed out."), row(button("Try again", refresh)));
}

async function show() {
  const [turn, findFocus] = [++latest, rememberFocus()];
  // The old page may be another project's, so it takes no input while the new one loads.
  app.querySelector(".shell main")?.toggleAttribute("inert", true);
  /** @type {Page} */
  let page;
  try {
    page = await open();
  } catch (error) {
    if (turn === latest) refuse(error);
    return;
  }
  if (turn !== latest) return;
  if (page.name === "consent") {
    const content = await consent(page).catch((error) => alert(error.message));
    if (turn !== latest) return;
    return alone("Connect a program?", content, row(button("Use another key", () => post("signout").then(refresh))));
  }
  // Pinned in the URL, so that a new project cannot take this one's place between two clicks.
  history.replaceState(null, "", page.href(page.name, page.params));
  const main = h("main", { tabIndex: -1 }, await draw(page));
  if (turn !== latest) return;
  const place = `${page.project} ${page.name} ${page.params.id} ${page.params.trail}`;
  const hasMoved = place !== root.dataset.page;
  const scrolled = app.querySelector("nav")?.scrollTop ?? 0;
  app.replaceChildren(frame(page, main));
  app.querySelector("nav").scrollTop = scrolled;
  app.querySelector("nav [aria-current]")?.scrollIntoView({ block: "nearest" });
  document.title = `${main.querySelector("h1")?.textContent} · agentmem`;
  root.dataset.page = place;
  if (hasMoved) {
    scrollTo(0, 0);
    closeDialogs();
  }
  ((!hasMoved && findFocus()) || main).focus({ preventScroll: true });
}

if (localStorage.theme) root.dataset.theme = localStorage.theme;
addEventListener("hashchange", show);
addEventListener("keydown", onKey);
addEventListener("signedout", (event) => signIn(/** @type {CustomEvent} */ (event).detail.message));
show();

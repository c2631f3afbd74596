// Buttons, forms and dialogs. A failure is always shown.

/** @import { Json, Page } from "./api.js" */
/** @import { Child } from "./ui.js" */
import { refresh } from "./api.js";
import { card, h } from "./ui.js";

const RACED = "Someone has changed this meanwhile. Copy your text, then close this to see theirs.";

/** @param {string} message */
const isRace = (message) => message.startsWith("expected_version");

/** @type {ReturnType<typeof setTimeout>} */
let fading;

/** @param {string} text */
export function toast(text) {
  const node = document.getElementById("toast");
  node.textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => (node.textContent = ""), 4000 + 60 * text.length);
}

/** @param {string} message */
export function done(message) {
  toast(message);
  refresh();
}

/**
 * Runs one piece of work at a time. The control is not disabled meanwhile, since that would take the focus from it.
 * @param {HTMLElement} control @param {() => unknown} work @param {(message: string) => void} fail
 */
async function guarded(control, work, fail) {
  if (control.ariaDisabled) return;
  control.ariaDisabled = "true";
  try {
    await work();
  } catch (error) {
    fail(error.message);
  }
  control.ariaDisabled = null;
}

/**
 * `key` is a letter that presses it while its list item has the focus.
 * @param {string} text @param {() => unknown} work @param {{tone?: string, key?: string}} [options]
 */
export function button(text, work, { tone, key } = {}) {
  const node = h(tone ? `button.${tone}` : "button", { type: "button", ariaKeyShortcuts: key }, text);
  const fail = (/** @type {string} */ message) =>
    isRace(message) ? done("Someone has changed this meanwhile. Look at it again.") : toast(message);
  node.onclick = () => guarded(node, work, fail);
  return node;
}

/**
 * A button that redraws the page. Its work returns what to tell the user.
 * @param {string} text @param {() => Promise<string>} work @param {{tone?: string, key?: string}} [options]
 */
export const action = (text, work, options) => button(text, async () => done(await work()), options);

/**
 * A labelled control: a checkbox for a boolean, a menu given `options`, a text area given `rows`, or else an input.
 * @param {string} label
 * @param {string} name
 * @param {string | number | boolean | null} [value]
 * @param {{options?: string[] | Record<string, string>, size?: string, hint?: Child, [attribute: string]: unknown}} [settings]
 */
export function field(label, name, value = "", { options, size, hint, ...attributes } = {}) {
  let control;
  if (typeof value === "boolean") {
    control = h("input", { type: "checkbox", name, checked: value, ...attributes });
    size = "check";
  } else if (options) {
    const pairs = Array.isArray(options) ? options.map((each) => [each, each || "any"]) : Object.entries(options);
    const choices = pairs.map(([each, text]) => h("option", { value: each, selected: each === value }, text));
    control = h("select", { name, ...attributes }, choices);
  } else {
    control = h(attributes.rows ? "textarea" : "input", { name, ...attributes }, { value: value ?? "" });
  }
  const note = hint && h("small", hint);
  if (note) control.ariaDescribedByElements = [note];
  control.ariaLabel = label; // or a menu's options and a text area's text would become part of its name
  return h(size ? `.field.${size}` : ".field", h("label", h("span", label), control), note);
}

/** @param {any} control */
const valueOf = (control) =>
  control.type === "checkbox" ? control.checked : control.type === "number" ? control.valueAsNumber : control.value;

/** @param {Child} fields @param {string} submitText @param {(values: Json) => unknown} work @param {string} [tone] */
export function form(fields, submitText, work, tone = "primary") {
  const [fault, submit] = [h("p.error", { role: "alert" }), h(`button.${tone}`, submitText)];
  const node = h("form", fields, submit, fault);
  const fail = (/** @type {string} */ message) => {
    const raced = isRace(message);
    fault.textContent = raced ? RACED : message;
    if (raced) node.closest("dialog")?.addEventListener("close", refresh, { once: true });
  };
  node.onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    fault.textContent = "";
    const named = [...node.elements].filter((each) => each.name);
    guarded(submit, () => work(Object.fromEntries(named.map((each) => [each.name, valueOf(each)]))), fail);
  };
  return node;
}

/** A form that narrows the page's list. @param {Page} page @param {Child} fields @param {Json} [kept] */
export const filters = (page, fields, kept = {}) =>
  card(
    null,
    form(fields, "Apply", (values) => page.go(page.name, { ...kept, ...values }), "plain"),
  );

/** @param {string} title @param {Child} content @param {boolean} [closable] @returns {HTMLDialogElement} */
function dialog(title, content, closable = true) {
  const close = closable && button("Close", () => node.close());
  const node = h("dialog", { ariaLabel: title }, h(".stack", h(".row.spread", h("h2", title), close), content));
  node.onclose = () => node.remove();
  document.body.append(node);
  node.showModal();
  node.querySelector("form input, form textarea, form select")?.focus();
  return node;
}

/**
 * A form in a dialog, which closes when its work succeeds. The work returns what to tell the user, or a next step.
 * @param {string} title @param {Child} fields @param {string} submitText
 * @param {(values: Json) => Promise<string | (() => void)>} work @param {string} [tone]
 */
export function ask(title, fields, submitText, work, tone) {
  const submit = async (/** @type {Json} */ values) => {
    const outcome = await work(values);
    node.close();
    if (typeof outcome === "string") done(outcome);
    else outcome();
  };
  const node = dialog(title, form(fields, submitText, submit, tone));
}

/** Text that takes a whole line of a form. @param {...Child} children */
export const note = (...children) => h(".field.full.stack", children);

/**
 * Shows something that can be shown only once. The dialog stays until it is acknowledged.
 * @param {string} title @param {Child} about @param {Record<string, string>} secrets
 */
export function reveal(title, about, secrets) {
  const shown = Object.entries(secrets).map(([label, text]) => {
    const copy = () => navigator.clipboard.writeText(text).then(() => toast("Copied."));
    return [h(".row.spread", h("h3", label), navigator.clipboard && button("Copy", copy)), h("pre", text)];
  });
  // Rotating the key that is signed in ends the session, so nothing is asked of the server until now.
  const acknowledge = () => {
    node.onclose = () => node.remove();
    node.close();
    refresh();
  };
  const node = dialog(
    title,
    [h("p", about), shown, button("I have saved it", acknowledge, { tone: "primary" })],
    false,
  );
  node.dataset.stays = "";
  node.oncancel = (event) => event.preventDefault();
  node.onclose = () => node.showModal(); // a browser closes it at a second Escape, whatever we say
}

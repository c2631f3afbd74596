// Building blocks. Text only ever enters the page as text nodes.

import { href, refresh } from "./api.js";

export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes);
  for (const child of children.flat(9)) {
    if (child instanceof Node || typeof child === "string" || typeof child === "number") node.append(child);
    else if (child) {
      for (const [key, value] of Object.entries(child)) {
        if (key === "style") Object.assign(node.style, value);
        else if (value !== undefined && value !== null) node[key] = value;
      }
    }
  }
  return node;
}

export const card = (title, ...children) => h("section.card", title && h("h2", title), children);
export const empty = (text) => h("p.empty", text);
export const soft = (...text) => h("p.soft", text);
export const row = (...children) => h(".row", children);
export const link = (text, page, params) => h("a", { href: href(page, params) }, text);
export const badge = (text, tone) => h(tone ? `span.badge.${tone}` : "span.badge", text);
export const number = (value) => value.toLocaleString("en");
export const when = (time) => (time ? time.replace(/^(\d{4}-\d\d-\d\d)T(\d\d:\d\d).*Z$/, "$1\u00a0$2") : "never");
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most).trimEnd()}…` : text);
export const header = (title, about) => h("header", h("h1", title), about && soft(about));

export const titleOf = (record) =>
  record.title || record.name || record.period || [record.subject, record.key].filter(Boolean).join(" ") || clip(record.content, 80);
export const dateOf = (record) => record.timestamp || record.effective_at || record.updated_at;
export const memoryLink = (record, params) => link(titleOf(record), "memory", { id: record.uid, ...params });

export const bar = (share, tone) =>
  h(tone ? `.bar.${tone}` : ".bar", h("span", { style: { width: `${Math.min(share, 1) * 100}%` } }));

export const facts = (pairs) =>
  h("dl", Object.entries(pairs).filter(([, value]) => value || value === 0).map(([name, value]) => [h("dt", name), h("dd", value)]));

const dataCell = (value) => h(/^\d{4}-\d\d-\d\d\s\d\d:\d\d$/.test(value) ? "td.time" : "td", value);

export function table(columns, rows, otherwise) {
  if (!rows.length) return empty(otherwise);
  const head = h("tr", Object.keys(columns).map((name) => h("th", { scope: "col" }, name)));
  const body = rows.map((each) => h("tr", Object.values(columns).map((cell) => dataCell(cell(each)))));
  return h(".scroll", h("table", h("thead", head), h("tbody", body)));
}

let fading;
export function toast(text) {
  const node = document.getElementById("toast");
  node.textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => (node.textContent = ""), 5000);
}

// A button whose failure is always shown.
export function button(text, work, tone) {
  const node = h(tone ? `button.${tone}` : "button", { type: "button" }, text);
  node.onclick = async () => {
    node.disabled = true;
    try {
      await work();
    } catch (error) {
      toast(error.message);
    }
    node.disabled = false;
    if (document.activeElement === document.body) node.focus();
  };
  return node;
}

export function done(message) {
  toast(message);
  refresh();
}

export const action = (text, work, message, tone) => button(text, () => work().then(() => done(message)), tone);

/**
 * A labelled control: a checkbox for a boolean, a menu given `options`, a text area given `rows`, or else an input.
 * @param {string} label
 * @param {string} name
 * @param {string | number | boolean | null} value
 * @param {{options?: string[], size?: string, none?: string, rows?: number, [attribute: string]: unknown}} settings
 */
export function field(label, name, value = "", { options, size, none = "any", ...attributes } = {}) {
  let control;
  if (typeof value === "boolean") return h("label.check", label, h("input", { type: "checkbox", name, checked: value, ...attributes }));
  if (options) control = h("select", { name }, options.map((each) => h("option", { value: each, selected: each === value }, each || none)));
  else control = h(attributes.rows ? "textarea" : "input", { name, ...attributes }, { value: value ?? "" });
  return h(size ? `label.${size}` : "label", label, control);
}

export function form(fields, submitText, work, tone = "primary") {
  const [fault, submit] = [h("p.error", { role: "alert" }), h(`button.${tone}`, submitText)];
  const node = h("form", fields, submit, fault);
  node.onsubmit = async (event) => {
    event.preventDefault();
    const read = (each) => (each.type === "checkbox" ? each.checked : each.type === "number" ? each.valueAsNumber : each.value);
    const values = Object.fromEntries([...node.elements].filter((each) => each.name).map((each) => [each.name, read(each)]));
    [submit.disabled, fault.textContent] = [true, ""];
    try {
      await work(values);
    } catch (error) {
      const raced = error.message.startsWith("expected_version");
      fault.textContent = raced ? "Someone has changed this meanwhile. Copy your text, then close this to see theirs." : error.message;
      if (raced) node.closest("dialog")?.addEventListener("close", refresh, { once: true });
    }
    submit.disabled = false;
  };
  return node;
}

export function dialog(title, ...children) {
  const close = button("Close", () => node.close());
  const node = h("dialog", { ariaLabel: title, onclose: () => node.remove() }, h(".stack", h(".row.spread", h("h2", title), close), children));
  document.body.append(node);
  node.showModal();
  return node;
}

// A form in a dialog, which closes when its work succeeds. The work returns what to tell the user.
export function ask(title, fields, submitText, work, tone) {
  const submit = async (values) => {
    const message = await work(values);
    node.close();
    done(message);
  };
  const node = dialog(title, form(fields, submitText, submit, tone));
}

export const warning = (...text) => h("label.full", h("span", text));

// A summary's own headings and list items, still as plain text.
export const digestText = (content) =>
  content.split("\n").filter(Boolean).map((line) => {
    const [, text, cited] = line.match(/^(?:## |- )?(.*?)( \[[^\]]*\])?$/s);
    return line.startsWith("## ") ? h("h3", text) : h("p", line.startsWith("- ") ? "• " : "", text, cited && h("span.soft", cited));
  });

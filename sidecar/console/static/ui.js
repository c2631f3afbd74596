// Building blocks. Text only ever enters the page as text nodes.

/** @import { Json, Listing, Page } from "./api.js" */
/** @typedef {any} Child A node, text, a list of them, an object of properties, or a falsy value for nothing. */

/**
 * Makes an element, as in `h("p.soft", {title: "hint"}, "text")`.
 * @param {string} name @param {...Child} children @returns {any}
 */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag || "div");
  if (classes.length) node.classList.add(...classes);
  for (const child of children.flat(9)) {
    if (child instanceof Node || typeof child === "string") node.append(child);
    else if (typeof child === "number") node.append(number(child));
    else if (child) {
      const { style, dataset, ...rest } = child;
      if (style) Object.assign(node.style, style);
      Object.assign(node.dataset, dataset);
      Object.assign(node, Object.fromEntries(Object.entries(rest).filter(([, value]) => (value ?? null) !== null)));
    }
  }
  return node;
}

/** @param {number} value */
export const number = (value) => value.toLocaleString();
/** @param {number} count @param {string} one @param {string} [many] */
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
/** @param {string} text @param {number} most */
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most).trimEnd()}…` : text);

/** @param {Child} title @param {...Child} children */
export const card = (title, ...children) => h("section.card", title && h("h2", title), children);
/** @param {...Child} text */
export const empty = (...text) => h("p.empty", text);
/** @param {...Child} text */
export const soft = (...text) => h("p.soft", text);
/** @param {...Child} children */
export const row = (...children) => h(".row", children);
/** @param {...Child} text */
export const alert = (...text) => h("p.alert", { role: "alert" }, text);
/** @param {Child} text @param {string} href */
export const link = (text, href) => h("a", { href }, text);
/** @param {string} text @param {string | false} [tone] */
export const badge = (text, tone) => h(tone ? `span.badge.${tone}` : "span.badge", text);
/** Small print, with a dot between the parts that are there. @param {...Child} parts */
export const details = (...parts) => soft(parts.filter(Boolean).map((part, place) => [place ? " · " : "", part]));

/** @param {string} title @param {Child} [about] @param {...Child} controls */
export const header = (title, about, ...controls) =>
  h("header.row.spread", h("div", h("h1", title), about && soft(about)), row(controls));

/** @param {number} share @param {string | false} [tone] */
export const bar = (share, tone) =>
  h(tone ? `.bar.${tone}` : ".bar", h("span", { style: { width: `${Math.min(share, 1) * 100}%` } }));

/** @param {Record<string, Child>} pairs */
export const facts = (pairs) =>
  h(
    "dl",
    Object.entries(pairs)
      .filter(([, value]) => value || value === 0)
      .map(([name, value]) => [h("dt", name), h("dd", value)]),
  );

/**
 * On a narrow screen each row becomes a block, with the column's name beside each cell.
 * @param {Record<string, (row: Json) => Child>} columns @param {Json[]} rows @param {string} otherwise
 */
export function table(columns, rows, otherwise) {
  if (!rows.length) return empty(otherwise);
  const named = Object.entries(columns);
  const cells = (/** @type {Json} */ each) =>
    named.map(([label, cell]) => h("td", { dataset: { label } }, h("div", cell(each))));
  const head = h(
    "thead",
    h(
      "tr",
      named.map(([name]) => h("th", { scope: "col" }, name)),
    ),
  );
  return h(
    "table",
    head,
    h(
      "tbody",
      rows.map((each) => h("tr", cells(each))),
    ),
  );
}

/** The true count, and the way to the rest. @param {Page} page @param {Listing} listing @param {number} size */
export function pager(page, { items, total, next }, size) {
  const { trail } = page;
  if (!total && !trail.length) return null;
  const to = (/** @type {string[]} */ cursors) => page.href(page.name, { ...page.params, trail: cursors.join("~") });
  const first = trail.length * size;
  const place = items.length
    ? `${number(first + 1)}–${number(first + items.length)} of ${number(total)}`
    : `${number(total)} in all`;
  const links = row(
    trail.length > 0 && link("Previous", to(trail.slice(0, -1))),
    next && link("Next", to([...trail, next])),
  );
  return h(".row.spread.pager", h("span.soft", place), links);
}

/** Pages a list that came whole. @param {Page} page @param {Json[]} all @param {number} size @returns {Listing} */
export function pageOf(page, all, size) {
  const end = (page.trail.length + 1) * size;
  return { items: all.slice(end - size, end), total: all.length, next: end < all.length ? String(end) : null };
}

/** Links that choose one value of a parameter. @param {Page} page @param {string} name @param {Record<string, string>} labels @param {string} chosen */
export const tabs = (page, name, labels, chosen) =>
  h(
    ".tabs",
    Object.entries(labels).map(([value, label]) =>
      h("a", { href: page.href(page.name, { [name]: value }), ariaCurrent: value === chosen ? "true" : null }, label),
    ),
  );

/** A summary's own headings and list items, still as plain text. @param {string} content */
export const digestText = (content) =>
  content
    .split("\n")
    .filter(Boolean)
    .map((line) => {
      const [, text, cited] = line.match(/^(?:## |- )?(.*?)( \[[^[\]]*\])?$/s);
      if (line.startsWith("## ")) return h("h3", text);
      return h("p", line.startsWith("- ") ? "• " : "", text, cited && h("span.soft", cited));
    });

// How a memory is shown in a list, and how its history is.

/** @import { Json, Page } from "./api.js" */
/** @import { Child } from "./ui.js" */
import { diff } from "./diff.js";
import { when } from "./time.js";
import { badge, clip, counted, details, h, link } from "./ui.js";

const COMPARED = [
  "title",
  "name",
  "type",
  "tags",
  "importance",
  "visibility",
  "status",
  "value",
  "trigger",
  "pinned",
  "lifecycle",
];
const SHOWN_CHARS = 420;

/** @param {Json} record @returns {string} */
export const titleOf = (record) =>
  record.title ||
  record.name ||
  record.period ||
  [record.subject, record.key].filter(Boolean).join(" ") ||
  clip(record.content, 80);

/** @param {Json} record @returns {string} */
export const dateOf = (record) => record.said_at || record.timestamp || record.effective_at || record.updated_at;

/** @param {Json} record @returns {string} */
export const nounOf = (record) =>
  record.kind === "principle" ? "rule" : (record.kind === "event" && record.type) || record.kind;

/** @param {Json} hit @returns {Json} */
export const hitAsRecord = (hit) => ({ ...hit, kind: hit.type, type: "", content: hit.snippet });

/** @param {Page} page @param {Json} record */
export const isAnothersPrivate = (page, record) =>
  ![undefined, "shared"].includes(record.visibility) && record.owner !== page.me.owner;

/** @param {Page} page @param {Json} record @param {string} [text] */
export const memoryLink = (page, record, text = titleOf(record)) =>
  link(text || "(empty)", page.href("memory", { id: record.uid, private: isAnothersPrivate(page, record) && "yes" }));

/** @param {Page} page @param {Json} record */
export const conversationLink = (page, record) =>
  record.session &&
  (page.may("admin") || record.owner === page.me.owner
    ? link("conversation", page.href("session", { id: record.session, owner: record.owner }))
    : "in a conversation of theirs");

/** @param {Json} record */
export const badges = (record) => [
  badge(nounOf(record)),
  record.pinned && badge("pinned", "good"),
  record.status && badge(record.status, record.status === "enabled" && "good"),
  record.visibility && record.visibility !== "shared" && badge("private", "bad"),
  record.lifecycle && record.lifecycle !== "active" && badge(record.lifecycle, "bad"),
];

/** @param {Page} page @param {Json} record */
export function summaryOf(page, record) {
  const title = titleOf(record);
  const text = record.kind === "summary" ? record.content.replace(/^## (.*)\n- /gm, "$1: ") : record.content;
  // A short text whose title only repeats its start serves as the title.
  const isTitle = text.length <= SHOWN_CHARS && !text.includes("\n") && text.startsWith(title.replace(/…$/, ""));
  return h(
    ".summary",
    h("h3", memoryLink(page, record, isTitle ? text : title), badges(record)),
    !isTitle && h("p.text", clip(text, SHOWN_CHARS)),
    record.caveat && h("p.error", record.caveat),
    details(
      record.speaker ?? record.agent,
      when(dateOf(record)),
      conversationLink(page, record),
      record.branch && `on ${record.branch}`,
      "times_given" in record &&
        (record.times_given ? `given ${counted(record.times_given, "time")}` : "not given yet"),
      record.tags?.map((/** @type {string} */ tag) => `#${tag}`).join(" "),
    ),
  );
}

/** A list item that J and K stop at. @param {string} id @param {string} label @param {...Child} children */
export const item = (id, label, ...children) =>
  h("article.item", { tabIndex: -1, ariaLabel: label, dataset: { item: id } }, children);

/** The latest first. @param {Json[]} versions */
export function history(versions) {
  const entry = (/** @type {Json} */ version, /** @type {Json | undefined} */ before) => {
    const spelled = (/** @type {Json} */ each, /** @type {string} */ name) => JSON.stringify(each[name]);
    const differing = before ? COMPARED.filter((name) => spelled(before, name) !== spelled(version, name)) : [];
    const span = `held from ${when(version.holds_from)}${version.holds_until ? ` to ${when(version.holds_until)}` : ""}`;
    return h(
      ".item",
      h(
        ".summary",
        h("h3", `Version ${version.version}`),
        details(version.by.name, version.by.agent, when(version.recorded_at), span),
        differing.map((name) =>
          h("p", `${name}: `, h("del", spelled(before, name)), " ", h("ins", spelled(version, name))),
        ),
        before?.content !== version.content && diff(before?.content ?? version.content, version.content),
      ),
    );
  };
  return versions.map((version, place) => entry(version, versions[place - 1])).reverse();
}

// A word-by-word difference between two texts.

import { h } from "./ui.js";

const MOST_CELLS = 4e6;

/** @param {string} before @param {string} after */
export function diff(before, after) {
  const [a, b] = [before, after].map((text) => Array.from(text.matchAll(/\s+|\S+/g), ([word]) => word));
  if (a.length * b.length > MOST_CELLS) return h("p.text", h("del", before), "\n", h("ins", after));
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  /** @type {(string | Node)[]} */
  const parts = [];
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    if (i < a.length && a[i] === b[j]) parts.push(b[(i++, j++)]);
    else if (i < a.length && (j === b.length || common[i + 1][j] >= common[i][j + 1])) parts.push(h("del", a[i++]));
    else parts.push(h("ins", b[j++]));
  }
  return h("p.text", parts);
}

// Moving through a page's items and acting on them by keyboard, and keeping the focus when a page is redrawn.

const STEPS = new Map([
  ["j", 1],
  ["k", -1],
]);

/** @param {ParentNode} root @param {string} selector @returns {HTMLElement[]} */
const all = (root, selector) => /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const focused = document.activeElement;
  const isTyping = focused.matches("textarea, select, input:not([type=checkbox])");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  const [items, item] = [all(document, "main:not([inert]) [data-item]"), focused.closest("[data-item]")];
  if (STEPS.has(event.key)) {
    items[Math.max(items.indexOf(/** @type {HTMLElement} */ (item)) + STEPS.get(event.key), 0)]?.focus();
  } else if (item && !event.repeat) {
    const control = all(item, "button").find((each) => each.ariaKeyShortcuts === event.key);
    if (control) event.preventDefault(); // or the letter would be typed into the dialog that opens
    control?.click();
  }
}

/** @param {Element} control */
const likeness = (control) => `${control.tagName} ${control.getAttribute("name") ?? control.textContent}`;

/** Notes where the focus is, and returns a function that puts it in the same place of the redrawn page. */
export function rememberFocus() {
  const [focused, app] = [document.activeElement, document.getElementById("app")];
  const item = focused.closest("[data-item]");
  const ids = all(app, "[data-item]").map((each) => each.dataset.item);
  const place = ids.indexOf(item?.getAttribute("data-item"));
  // If the item has gone, the focus moves to the next one, or else to the one before.
  const wanted = item ? [...ids.slice(place), ...ids.slice(0, place).reverse()] : [];
  const alike = (/** @type {ParentNode} */ root) =>
    all(root, "a, button, input, select, textarea").filter((each) => likeness(each) === likeness(focused));
  const nth = alike(item ?? app).indexOf(/** @type {HTMLElement} */ (focused));
  return () => {
    const items = new Map(all(app, "[data-item]").map((each) => [each.dataset.item, each]));
    const now = items.get(wanted.find((id) => items.has(id)));
    const isSame = !item || now?.dataset.item === item.getAttribute("data-item");
    return (isSame && alike(now || app)[nth]) || now;
  };
}

// Building elements. Strings always become text, never markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @param {string} tag with classes, as in "div.row.dim"; each class gets the prefix "ml-"
 * @param {Record<string, any>} [attributes] those that start with "on" are listeners
 * @param {...(Child | Child[])} children
 * @returns {HTMLElement}
 */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.className = classes.map((each) => `ml-${each}`).join(" ");
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== undefined) element.setAttribute(key, value);
  }
  return fill(element, ...children);
}

/** @type {(element: HTMLElement, ...children: (Child | Child[])[]) => HTMLElement} */
export function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.flat().filter(Boolean)));
  return element;
}

/** @type {(label: string, title: string, onclick: (event: MouseEvent) => void) => HTMLButtonElement} */
export const button = (label, title, onclick) => /** @type {HTMLButtonElement} */ (h("button", { type: "button", title, onclick }, label));

/** @type {(attributes: Record<string, any>) => HTMLInputElement} */
export const input = (attributes) => /** @type {HTMLInputElement} */ (h("input", attributes));

/** @type {(label: string, choose: (value: string) => void) => HTMLSelectElement} */
export function select(label, choose) {
  const menu = /** @type {HTMLSelectElement} */ (h("select", { "aria-label": label, title: label }));
  menu.onchange = () => choose(menu.value);
  return menu;
}

/** Unlike `disabled`, this leaves the focus where it is, so that the keys go on working. */
export const enable = (/** @type {HTMLElement} */ control, /** @type {boolean} */ on) => control.setAttribute("aria-disabled", String(!on));

export const press = (/** @type {HTMLElement} */ control, /** @type {boolean} */ on) => control.setAttribute("aria-pressed", String(on));

/** @type {(label: string, text: () => string) => HTMLElement} */
export function copyButton(label, text) {
  const control = button(label, "Copy to the clipboard", async () => {
    await navigator.clipboard.writeText(text());
    control.textContent = "Copied";
    setTimeout(() => (control.textContent = label), 1200);
  });
  return control;
}

/** A test of whether its arguments differ from those it was last given. */
export function changeDetector() {
  /** @type {unknown[] | undefined} */
  let last;
  return (/** @type {unknown[]} */ ...now) => {
    const same = last?.length === now.length && now.every((item, i) => item === last?.[i]);
    last = now;
    return !same;
  };
}

/** @type {(element: Element, scroller: Element) => boolean} */
export function isInView(element, scroller) {
  const [inner, outer] = [element.getBoundingClientRect(), scroller.getBoundingClientRect()];
  return inner.top >= outer.top - 1 && inner.bottom <= outer.bottom + 1 && inner.left < outer.right && inner.right > outer.left;
}

/** Like `scrollIntoView`, but the notebook around the widget stays where it is. */
export function bringIntoView(/** @type {Element} */ element, /** @type {Element} */ scroller) {
  const [inner, outer] = [element.getBoundingClientRect(), scroller.getBoundingClientRect()];
  const spare = Math.max(outer.height - inner.height, 0);
  const [above, below] = [outer.top - inner.top, inner.bottom - outer.bottom];
  // What is near is nudged in, so that its surroundings stay in view.
  if (Math.max(above, below) > outer.height) scroller.scrollTop -= above + spare / 3;
  else if (above > 0) scroller.scrollTop -= above + spare / 12;
  else if (below > 0) scroller.scrollTop += Math.min(below + spare / 12, -above);
  if (inner.width < outer.width && (inner.left < outer.left || inner.right > outer.right))
    scroller.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
}

export const number = (/** @type {number} */ amount) => amount.toLocaleString("en-US");

/** @type {(amount: number, noun: string) => string} */
export const counted = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @type {(amount: number, low: number, high: number) => number} */
export const clamp = (amount, low, high) => Math.max(low, Math.min(high, amount));

export const problem = (/** @type {string} */ text) => h("pre.problem", { role: "alert" }, text);

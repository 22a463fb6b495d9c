// A text area with line numbers, and buttons that write a free.

import { bringIntoView, button, changeDetector, fill, h, input } from "../core/dom.js";

/** @import { Work } from "./form.js" */

const FUNCTION_HEADER = /\bfunc [^@\n]*@"?([^"(\n]+)/g;

/**
 * @param {{text: string, task: string, function: string, frees?: Record<string, [string, string][]>}} sheet
 * @param {(text: string, isTyped?: boolean) => void} onEdit
 * @returns {Work}
 */
export function editor(sheet, onEdit) {
  const blank = sheet.text.trimEnd();
  const area = /** @type {HTMLTextAreaElement} */ (h("textarea", { wrap: "off", spellcheck: "false", autocapitalize: "off", "aria-label": "Your answer" }));
  const gutter = h("pre.gutter", { "aria-hidden": "true" });
  const scroller = h("div.editor", {}, gutter, area);
  const buttons = h("span.frees");
  const flag = input({ type: "text", placeholder: "%flag", size: 9, "aria-label": "The flag that guards the free" });
  const isOtherFunction = changeDetector();
  /** @type {number[]} */
  let faulty = [];
  const lineStart = () => area.value.slice(0, area.selectionStart).lastIndexOf("\n") + 1;

  function redraw() {
    const current = area.value.slice(0, area.selectionStart).split("\n").length;
    area.rows = area.value.split("\n").length;
    while (gutter.childElementCount > area.rows) gutter.lastElementChild?.remove();
    while (gutter.childElementCount < area.rows) gutter.append(h("div", {}, `${gutter.childElementCount + 1}`));
    for (const [i, row] of [...gutter.children].entries()) {
      row.classList.toggle("ml-current", i + 1 === current);
      row.classList.toggle("ml-faulty", faulty.includes(i + 1));
    }
    const name = functionsIn(area.value).findLast((each) => each.start <= area.selectionStart)?.name ?? "";
    const shown = Object.hasOwn(sheet.frees ?? {}, name) ? name : sheet.function;
    if (sheet.frees && isOtherFunction(shown))
      fill(buttons, `Type, or click a line of @${shown} and insert above it a free of`, sheet.frees[shown].map(([buffer, free]) => button(buffer, free, () => insert(free))));
  }

  function showCaret() {
    const row = gutter.querySelector(".ml-current");
    if (row) bringIntoView(row, scroller);
  }

  function moveCaret(/** @type {number} */ position) {
    area.setSelectionRange(position, position);
    redraw();
    showCaret();
  }

  function insert(/** @type {string} */ free) {
    const start = lineStart();
    const rest = area.value.slice(start);
    // A label or a closing brace stands further out than the ops above it.
    const indent = (rest.match(/^ */)?.[0] ?? "") + (/^ *[}^]/.test(rest) ? "  " : "");
    const guard = flag.value.trim().replace(/^%?(?=.)/, "%");
    const lines = guard ? [`scf.if ${guard} {`, `  ${free}`, "}"] : [free];
    area.focus({ preventScroll: true });
    area.setRangeText(lines.map((line) => `${indent}${line}\n`).join(""), start, start, "end");
    onEdit(area.value);
    showCaret();
  }

  area.oninput = (event) => onEdit(area.value, /^(insertText|deleteContent)/.test(/** @type {InputEvent} */ (event).inputType));
  for (const event of ["selectionchange", "keyup", "click"]) area.addEventListener(event, redraw);
  gutter.onmousedown = (event) => {
    const line = [...gutter.children].indexOf(/** @type {Element} */ (event.target));
    if (line < 0) return;
    event.preventDefault();
    area.focus({ preventScroll: true });
    moveCaret(area.value.split("\n", line).reduce((length, text) => length + text.length + 1, 0));
  };
  // The form has no height until it is on the page.
  new ResizeObserver(showCaret).observe(scroller);

  const tools = h("div.tools", {}, buttons, h("label", {}, "only if ", flag));
  return {
    element: h("div", {}, sheet.frees && tools, scroller),
    name: `${sheet.task}${sheet.text}`,
    blank,
    show(text, { lines = [] }) {
      faulty = lines;
      const before = area.value;
      if (text === before) return redraw();
      area.value = text;
      moveCaret(before && text !== blank ? endOfChange(before, text) : lastReturn(text, sheet.function));
    },
  };
}

/** @type {(text: string) => {name: string, start: number}[]} */
const functionsIn = (text) => [...text.matchAll(FUNCTION_HEADER)].map((match) => ({ name: match[1].trim(), start: text.lastIndexOf("\n", match.index) + 1 }));

/** The position of a function's last `return`, where most frees belong. */
function lastReturn(/** @type {string} */ text, /** @type {string} */ name) {
  const functions = functionsIn(text);
  const index = functions.findIndex((each) => each.name === name);
  const returns = [...text.slice(0, functions[index + 1]?.start).matchAll(/^ *(\w+\.)?return\b/gm)];
  return Math.max(returns.at(-1)?.index ?? 0, functions[index]?.start ?? 0);
}

/** The position in `after` from which on it ends as `before` does. */
function endOfChange(/** @type {string} */ before, /** @type {string} */ after) {
  const shorter = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < shorter && before[start] === after[start]) start++;
  while (start + end < shorter && before.at(-1 - end) === after.at(-1 - end)) end++;
  return after.length - end;
}

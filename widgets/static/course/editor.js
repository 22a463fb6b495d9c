// A text area with line numbers, and buttons that write a free.

import { button, fill, h, input } from "../core/dom.js";

/**
 * @param {{text: string, task: string, frees: [string, string][]}} sheet
 * @param {() => void} onEdit
 */
export function editor(sheet, onEdit) {
  // A draft outlives the kernel and the page, so that running the cell again loses nothing.
  const key = `memlab-draft-1:${sheet.task}${sheet.text}`;
  const area = /** @type {HTMLTextAreaElement} */ (h("textarea", { wrap: "off", spellcheck: "false", autocapitalize: "off", "aria-label": "Your answer" }));
  const gutter = h("pre.gutter", { "aria-hidden": "true" });
  const flag = input({ type: "text", placeholder: "%flag", size: 9, "aria-label": "The flag that guards the free" });
  /** @type {number[]} */
  let faulty = [];
  const lineStart = () => area.value.slice(0, area.selectionStart).lastIndexOf("\n") + 1;

  function redraw() {
    const current = area.value.slice(0, area.selectionStart).split("\n").length;
    const numbers = area.value.split("\n").map((_, i) => i + 1);
    area.rows = numbers.length;
    fill(gutter, numbers.map((n) => h(`div${n === current ? ".current" : ""}${faulty.includes(n) ? ".faulty" : ""}`, {}, `${n}`)));
  }

  function open(/** @type {string} */ text) {
    area.value = text;
    area.selectionStart = area.selectionEnd = Math.max(text.lastIndexOf("return"), 0);
  }

  function insert(/** @type {string} */ free) {
    const start = lineStart();
    const rest = area.value.slice(start);
    // A label or a closing brace stands further out than the ops above it.
    const indent = (rest.match(/^ */)?.[0] ?? "") + (/^ *[}^]/.test(rest) ? "  " : "");
    const guard = flag.value.trim().replace(/^%?(?=.)/, "%");
    const lines = guard ? [`scf.if ${guard} {`, `  ${free}`, "}"] : [free];
    area.focus({ preventScroll: true });
    area.setSelectionRange(start, start);
    // The one way to edit that keeps the undo history.
    document.execCommand("insertText", false, lines.map((line) => `${indent}${line}\n`).join(""));
  }

  area.oninput = () => {
    faulty = [];
    redraw();
    onEdit();
    localStorage.setItem(key, area.value);
  };
  for (const event of ["selectionchange", "keyup", "click"]) area.addEventListener(event, redraw);
  open(localStorage.getItem(key) ?? sheet.text.trimEnd());

  const buttons = sheet.frees.map(([name, free]) => button(name, free, () => insert(free)));
  const tools = h("div.tools", {}, "Type, or click a line and insert above it a free of", buttons, h("label", {}, "only if ", flag));
  return {
    element: h("div", {}, tools, h("div.editor", {}, gutter, area)),
    answer: () => area.value,
    reset() {
      open(sheet.text.trimEnd());
      localStorage.removeItem(key);
      redraw();
    },
    show(/** @type {any} */ { answer, lines = [] }) {
      faulty = answer === area.value ? lines : [];
      redraw();
    },
  };
}

// A program beside multiple-choice questions.

import { fill, h, input } from "../core/dom.js";

/** @type {Record<string, string>} */
const GLYPHS = { correct: "✓ ", wrong: "✕ " };

/**
 * @param {{text: string, items: {question: string, lines: number[], choices: string[]}[]}} sheet
 * @param {() => void} onEdit
 */
export function quiz(sheet, onEdit) {
  const rows = sheet.text.trimEnd().split("\n").map((text, i) => h("div", {}, h("span.line-number", {}, `${i + 1}`), text));
  const light = (/** @type {number[]} */ lines) => {
    for (const [i, row] of rows.entries()) row.classList.toggle("ml-current", lines.includes(i + 1));
  };
  const reasons = sheet.items.map(() => h("p.reason"));
  const questions = sheet.items.map((item, i) => {
    const onchange = () => {
      fill(reasons[i]);
      onEdit();
    };
    const choices = item.choices.map((value) => h("label", {}, input({ type: "radio", name: i, value, onchange }), value));
    const point = () => light(item.lines);
    return h("fieldset", { onmouseenter: point, onfocusin: point }, h("legend", {}, item.question), choices, reasons[i]);
  });
  const form = /** @type {HTMLFormElement} */ (h("form.questions", { onsubmit: (/** @type {Event} */ event) => event.preventDefault() }, questions));
  return {
    element: h("div.quiz", {}, h("pre.sheet", {}, rows), form),
    answer: () => sheet.items.map((_, i) => new FormData(form).get(`${i}`)),
    reset: () => form.reset(),
    show(/** @type {any} */ { remarks = [] }) {
      reasons.forEach((reason, i) => {
        const remark = remarks[i];
        reason.className = `ml-reason ml-is-${remark?.verdict}`;
        fill(reason, GLYPHS[remark?.verdict], remark?.reason);
      });
    },
  };
}

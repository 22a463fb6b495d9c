// A program beside multiple-choice questions. The answer is the choices, one a line.

import { fill, h, input } from "../core/dom.js";

/** @import { Work } from "./form.js" */

/** @type {Record<string, string>} */
const GLYPHS = { correct: "✓ ", wrong: "✕ " };

/**
 * @param {{text: string, items: {question: string, lines: number[], choices: string[]}[]}} sheet
 * @param {(text: string) => void} onEdit
 * @returns {Work}
 */
export function quiz(sheet, onEdit) {
  const rows = sheet.text.trimEnd().split("\n").map((text, i) => h("div", {}, h("span.line-number", {}, `${i + 1}`), text));
  const light = (/** @type {number[]} */ lines) => {
    for (const [i, row] of rows.entries()) row.classList.toggle("ml-current", lines.includes(i + 1));
  };
  const chosen = () => radios.map((group) => group.find((radio) => radio.checked)?.value ?? "").join("\n");
  /** @type {HTMLInputElement[][]} */
  const radios = sheet.items.map((item, i) => item.choices.map((value) => input({ type: "radio", name: i, value, onchange: () => onEdit(chosen()) })));
  const reasons = sheet.items.map(() => h("p.reason"));
  const questions = sheet.items.map((item, i) => {
    const point = () => light(item.lines);
    const labels = radios[i].map((radio) => h("label", {}, radio, radio.value));
    return h("fieldset", { onmouseenter: point, onfocusin: point }, h("legend", {}, item.question), labels, reasons[i]);
  });
  const form = h("form.questions", { onsubmit: (/** @type {Event} */ event) => event.preventDefault() }, questions);
  return {
    element: h("div.quiz", {}, h("pre.sheet", {}, rows), form),
    name: JSON.stringify([sheet.text, sheet.items]),
    blank: chosen(),
    show(text, { remarks = [] }) {
      for (const [i, choice] of text.split("\n").entries()) {
        for (const radio of radios[i]) radio.checked = radio.value === choice;
        const remark = remarks[i]?.answer === choice ? remarks[i] : undefined;
        reasons[i].className = `ml-reason ml-is-${remark?.verdict}`;
        fill(reasons[i], GLYPHS[remark?.verdict], remark?.reason);
      }
    },
  };
}

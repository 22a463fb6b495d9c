// The frame of an exercise: its task, its buttons and its mark.

import { button, fill, h } from "../core/dom.js";
import { editor } from "./editor.js";
import { quiz } from "./quiz.js";

/** @type {Record<string, string>} */
const HEADINGS = { correct: "✓ Correct.", wrong: "✕ Not yet.", rejected: "! Not accepted.", undecided: "? Undecided." };

/** @param {{model: any, el: HTMLElement}} context */
function render({ model, el }) {
  const sheet = model.get("sheet");
  const verdict = h("div.outcome", { role: "status" });
  const solution = h("pre.solution", { hidden: "" });
  const work = (sheet.items ? quiz : editor)(sheet, () => verdict.classList.add("ml-stale"));

  function check() {
    root.dataset.state = "busy";
    verdict.className = "ml-outcome";
    fill(verdict, "Checking… If this stays, wait for running cells, or run this cell again.");
    model.send({ do: "check", answer: work.answer() });
  }

  function startOver() {
    work.reset();
    solution.hidden = true;
    model.send({ do: "reset" });
  }

  const checkButton = button("Check", "Have the engine mark this (Shift+Enter)", check);
  checkButton.classList.add("ml-primary");
  const solve = button("Show a solution", "What memlab's own passes do", () => model.send({ do: "solve" }));
  const root = h("div.root.exercise", {
    "data-lm-suppress-shortcuts": "true",
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "Enter" || !(event.shiftKey || event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      check();
    },
  }, h("p.task", {}, h("b", {}, `Exercise: ${sheet.title}`), sheet.task), work.element,
    h("div.actions", {}, checkButton, h("span.spacer"), solve, button("Start over", "Drop your answer", startOver)), verdict, solution);
  root.classList.add("tex2jax_ignore");

  function showOutcome() {
    const outcome = model.get("outcome");
    const details = (outcome.details ?? []).map((/** @type {[number, string]} */ [line, text]) => h("p.mono", {}, line ? `line ${line}: ${text}` : text));
    verdict.className = `ml-outcome ml-is-${outcome.verdict}`;
    fill(verdict, outcome.verdict && h("p", {}, h("b", {}, HEADINGS[outcome.verdict]), ` ${outcome.summary}`), details);
    solve.hidden = !(outcome.verdict && sheet.frees);
    work.show(outcome);
    root.dataset.state = "idle";
  }

  model.on("change:outcome", showOutcome);
  model.on("msg:custom", (/** @type {any} */ message) => {
    fill(solution, message.solution).hidden = false;
  });
  showOutcome();
  el.classList.add("ml-host");
  el.append(root);
}

export default () => ({ render });

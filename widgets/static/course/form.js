// The frame of an exercise: its task, its buttons and its mark.

import { button, enable, fill, h } from "../core/dom.js";
import { staleNotice, watchKernel } from "../core/kernel.js";
import { Draft } from "./draft.js";
import { editor } from "./editor.js";
import { quiz } from "./quiz.js";

/**
 * The part in which the learner answers.
 * @typedef {object} Work
 * @property {HTMLElement} element
 * @property {string} name tells this exercise from all others
 * @property {string} blank the answer before any work is done
 * @property {(answer: string, mark: {lines?: number[], remarks?: any[]}) => void} show
 */

const SYNC_DELAY_MS = 700; // after the last edit, the kernel is told the answer for the notebook's saved picture
const LONGEST_SAVE_DELAY_MS = 3000; // a save waits for that picture, but not for a kernel that is running a cell

/** @param {{model: any, el: HTMLElement}} context */
function render({ model, el }) {
  const sheet = model.get("sheet");
  const verdict = h("div.outcome", { role: "status" });
  const solution = h("pre.solution", { hidden: "" });
  const work = (sheet.items ? quiz : editor)(sheet, edit);
  const draft = new Draft(work.name, work.blank);
  let syncTimer = 0;
  /** @type {(() => void) | undefined} */ let finishSave;

  function edit(/** @type {string} */ text, isTyped = false) {
    draft.change(text, isTyped);
    redraw();
  }

  function travel(/** @type {"undo" | "redo"} */ direction) {
    draft[direction]();
    redraw();
  }

  function sync() {
    clearTimeout(syncTimer);
    kernel.send({ do: "keep", answer: draft.text });
  }

  function check() {
    if (kernel.isGone) return;
    root.dataset.state = "busy";
    verdict.className = "ml-outcome";
    fill(verdict, "Checking… If this stays, wait for running cells.");
    kernel.send({ do: "check", answer: draft.text });
  }

  function startOver() {
    solution.hidden = true;
    edit(work.blank);
    kernel.send({ do: "reset" });
  }

  /** Jupyter hears no keys from inside the form, so this one is pressed again outside it. */
  function save(/** @type {KeyboardEvent} */ event) {
    if (finishSave) return;
    const timer = setTimeout(() => finishSave?.(), kernel.isGone ? 0 : LONGEST_SAVE_DELAY_MS);
    finishSave = () => {
      finishSave = undefined;
      clearTimeout(timer);
      el.dispatchEvent(new KeyboardEvent("keydown", event));
    };
    sync();
  }

  function onkeydown(/** @type {KeyboardEvent} */ event) {
    const withControl = event.ctrlKey || event.metaKey;
    const isInFlag = /** @type {Element} */ (event.target).matches("input[type=text]");
    /** @type {Record<string, (() => void) | false>} */
    const actions = {
      enter: (withControl || event.shiftKey) && check,
      s: withControl && (() => save(event)),
      z: withControl && !isInFlag && (() => travel(event.shiftKey ? "redo" : "undo")),
      y: withControl && !isInFlag && (() => travel("redo")),
    };
    const action = !event.altKey && actions[event.key?.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action();
  }

  const checkButton = button("Check", "Have the engine mark this (Shift+Enter)", check);
  checkButton.classList.add("ml-primary");
  const solve = button("Show a solution", "What memlab's own passes do", () => kernel.send({ do: "solve" }));
  const undo = button("Undo", "Take back the last change (Ctrl+Z)", () => travel("undo"));
  const redo = button("Redo", "Make that change again (Ctrl+Shift+Z)", () => travel("redo"));
  const restart = button("Start over", "Drop your answer; Undo brings it back", startOver);
  const task = h("p.task", {}, h("b", {}, `Exercise: ${sheet.title}`), sheet.task);
  const actions = h("div.actions", {}, checkButton, h("span.spacer"), solve, undo, redo, restart);
  const root = h("div.root.exercise", { "data-lm-suppress-shortcuts": "true", tabindex: -1, onkeydown }, task, work.element, actions, verdict, solution);
  root.classList.add("tex2jax_ignore");

  function redraw() {
    const outcome = model.get("outcome");
    const isCurrent = outcome.answer === draft.text;
    showMark(verdict, outcome, isCurrent);
    work.show(draft.text, isCurrent ? outcome : { remarks: outcome.remarks });
    solve.hidden = !(outcome.verdict && !sheet.items);
    enable(undo, draft.past.length > 0);
    enable(redo, draft.future.length > 0);
    root.dataset.state = "idle";
    clearTimeout(syncTimer);
    syncTimer = setTimeout(sync, SYNC_DELAY_MS);
  }

  const kernel = watchKernel(model, el, () => {
    root.prepend(staleNotice());
    for (const control of [checkButton, solve]) enable(control, false);
    redraw();
  });
  model.on("change:outcome", redraw);
  model.on("msg:custom", (/** @type {{solution?: string, answer?: string, kept?: string}} */ message) => {
    if (message.solution !== undefined) fill(solution, message.solution).hidden = false;
    if (message.answer !== undefined) edit(message.answer);
    if (message.kept === draft.text) finishSave?.();
  });
  redraw();
  el.classList.add("ml-host");
  el.append(root);
  return () => clearTimeout(syncTimer);
}

/** A mark belongs to the answer that was checked. Advice on an earlier answer stays to be read, but praise does not. */
function showMark(/** @type {HTMLElement} */ place, /** @type {any} */ outcome, /** @type {boolean} */ isCurrent) {
  place.className = isCurrent ? `ml-outcome ml-is-${outcome.verdict}` : "ml-outcome ml-outdated";
  if (!outcome.verdict) return fill(place);
  const heading = h("b", {}, isCurrent ? outcome.heading : "Changed since the last check.");
  if (!isCurrent && outcome.verdict === "correct") return fill(place, h("p", {}, heading));
  const details = outcome.details.map((/** @type {string} */ text) => h("p.mono", {}, text));
  return fill(place, h("p", {}, heading, isCurrent ? " " : " That one said: ", outcome.summary), details);
}

export default () => ({ render });

// The state that all panes share.

import { clamp } from "./dom.js";

/** @import { Answers } from "./answers.js" */
/** @import { Decision, Note, Outline, Panes, Place, Traits } from "./types.js" */

/** It has a row to itself, under the others. */
export const WIDE_PANE = "edit";

export class Bench {
  /**
   * @param {Panes} panes
   * @param {Outline} outline
   * @param {Traits} traits
   * @param {Answers} answers
   * @param {(changes: Partial<Traits>) => void} publish
   */
  constructor(panes, outline, traits, answers, publish) {
    this.panes = panes;
    this.outline = outline;
    this.traits = traits;
    this.answers = answers;
    this.publish = publish;
    /** What only this view of the widget knows. */
    this.local = { hideIdle: false, paused: false, search: "", match: 0 };
    /** What the open panes want shown in the IR; they say so anew in each update. */
    /** @type {{notes: Note[], cursor: number, place?: Place}} */ this.shown = { notes: [], cursor: 0 };
    this.redraw = () => {};
  }

  set(/** @type {Partial<Traits>} */ changes) {
    Object.assign(this.traits, changes);
    this.publish(changes);
    this.redraw();
  }

  setLocal(/** @type {Partial<Bench["local"]>} */ changes) {
    Object.assign(this.local, changes);
    this.redraw();
  }

  /** A stage's steps are its decisions and then, as step `last`, the pass as a whole. */
  get stage() {
    return this.stageAt(this.traits.step);
  }

  stageAt(/** @type {number} */ step) {
    return this.outline.stages.findIndex((stage) => step <= stage.last);
  }

  get lastStep() {
    return this.outline.stages[this.outline.stages.length - 1].last;
  }

  /** The number of the decision within its pass, or undefined when the whole pass is shown. */
  get decisionNumber() {
    const { last, decisions } = this.outline.stages[this.stage];
    return this.traits.step === last ? undefined : decisions - (last - this.traits.step);
  }

  /** @returns {Decision | undefined} */
  get decision() {
    return this.decisionNumber === undefined ? undefined : this.listing?.decisions?.[this.decisionNumber];
  }

  get listing() {
    return this.answers.get("listing", "main", this.outline.stages[this.stage].listed);
  }

  /** The stage to ask about when only the program matters. */
  get twin() {
    return this.outline.stages[this.stage].twin;
  }

  isHidden(/** @type {number} */ stage) {
    return this.local.hideIdle && stage !== this.stage && this.answers.peek("summary", "main", stage)?.idle === true;
  }

  goToStage(/** @type {number} */ stage) {
    this.set({ step: this.outline.stages[stage].last });
  }

  /** The nearest stage in this direction that is not hidden. */
  nextStage(/** @type {1 | -1} */ direction) {
    let stage = this.stage + (direction > 0 && this.decisionNumber !== undefined ? 0 : direction);
    while (this.outline.stages[stage] && this.isHidden(stage)) stage += direction;
    return this.outline.stages[stage] ? stage : undefined;
  }

  stepByPass(/** @type {1 | -1} */ direction) {
    const stage = this.nextStage(direction);
    if (stage !== undefined) this.goToStage(stage);
  }

  stepByDecision(/** @type {1 | -1} */ direction) {
    const step = clamp(this.traits.step + direction, 0, this.lastStep);
    if (this.isHidden(this.stageAt(step)) && direction < 0) this.stepByPass(-1);
    else if (!this.isHidden(this.stageAt(step))) this.set({ step });
    else {
      const stage = this.outline.stages[this.nextStage(1) ?? this.stage];
      this.set({ step: Math.max(this.traits.step, stage.last - stage.decisions) });
    }
  }

  /** With `second`, the first of the selection stays, and the two are compared. */
  select(/** @type {number} */ id, second = false) {
    const [first] = this.traits.selection;
    this.set({ selection: second && first !== undefined && first !== id ? [first, id] : [id] });
  }

  /** Show this pane next to the IR in place of the others or, with `beside`, add or remove it. */
  openPane(/** @type {string} */ name, beside = false) {
    const { panes } = this.traits;
    const others = panes.filter((pane) => pane !== name);
    if (name === "ir" && panes.includes("compare")) this.set({ panes: ["ir"] });
    else if (name === "ir") this.set({ panes: others.length === panes.length || !others.length ? ["ir", ...others] : others });
    else if (beside && !panes.includes("compare")) this.set({ panes: others.length < panes.length && others.length ? others : [...others, name] });
    else if (name === WIDE_PANE) this.set({ panes: [name] });
    else this.set({ panes: [...(panes.includes("ir") || panes.includes(WIDE_PANE) ? ["ir"] : []), name] });
  }
}

// The strip of stages, the controls that move along it, and the sentence that says why.

import { bringIntoView, button, changeDetector, counted, enable, fill, h, input, number, press } from "../core/dom.js";
import { conflictPicture } from "./conflict.js";
import { changeCounts, countsAt, countsLine, verdictBadge } from "./stage_facts.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Part } from "../core/types.js" */

/** @type {(bench: Bench) => Part} */
function strip(bench) {
  const chips = bench.outline.stages.map((stage, index) => {
    const facts = h("span.facts");
    const chip = h("button.stage", { type: "button", title: `${stage.name}\n${stage.about}`, onclick: () => bench.goToStage(index) },
      h("span.name", { style: `--ml-half:${stage.name.length * 0.62}ch` }, stage.name), facts);
    return { chip, facts, hasChanged: changeDetector() };
  });
  const element = h("nav.strip", { "aria-label": "Stages" }, chips.map(({ chip }) => chip));
  const hasMoved = changeDetector();
  // The first update comes before the strip is on the page.
  new ResizeObserver(() => bringIntoView(chips[bench.stage].chip, element)).observe(element);

  function update() {
    const current = bench.stage;
    chips.forEach(({ chip, facts, hasChanged }, index) => {
      const [verdict, summary] = ["verdict", "summary"].map((topic) => bench.answers.peek(topic, "main", index));
      if (hasChanged(verdict, summary)) fill(facts, verdictBadge(verdict), changeCounts(summary));
      chip.dataset.guilt = verdict?.guilt ?? "";
      chip.classList.toggle("ml-idle", summary?.idle === true);
      chip.hidden = bench.isHidden(index);
      chip.tabIndex = index === current ? 0 : -1;
      chip.setAttribute("aria-current", String(index === current));
    });
    if (hasMoved(current, element.clientWidth, element.scrollWidth)) bringIntoView(chips[current].chip, element);
  }

  return { element, update };
}

/** @type {(bench: Bench) => Part} */
export function stepper(bench) {
  const [stages, conflict] = [strip(bench), conflictPicture(bench)];
  const slider = input({ type: "range", class: "ml-step", min: 0, max: bench.lastStep, "aria-label": "Step", oninput: () => bench.set({ step: Number(slider.value) }) });
  const byPass = [button("‹", "Previous pass (←)", () => bench.stepByPass(-1)), button("›", "Next pass (→)", () => bench.stepByPass(1))];
  const byDecision = [button("‹", "Previous decision (Shift+←)", () => bench.stepByDecision(-1)), button("›", "Next decision (Shift+→)", () => bench.stepByDecision(1))];
  const hideIdle = button("Hide idle", "Hide the passes that changed nothing", () => bench.setLocal({ hideIdle: !bench.local.hideIdle }));
  const [sentence, counts] = [h("div.sentence", { "aria-live": "polite" }), h("div.counts")];
  const hasDecisions = bench.outline.stages.some((stage) => stage.decisions);
  const hasChanged = changeDetector();

  function words() {
    const { about, decisions, name } = bench.outline.stages[bench.stage];
    const { decision, decisionNumber } = bench;
    if (decisionNumber === undefined) return [h("b", {}, name), " ", about, decisions > 0 && h("span.dim", {}, ` ${counted(decisions, "decision")}.`)];
    return [h("b", {}, `${number(decisionNumber + 1)} of ${number(decisions)}`), " ", decision && [h("span.rule-name", {}, decision.rule), " ", decision.reason]].flat();
  }

  function update() {
    const { stage, traits, answers } = bench;
    element.hidden = traits.panes.includes("compare"); // each side has a menu of its own stages
    stages.update();
    conflict.update();
    slider.value = String(traits.step);
    enable(byPass[0], bench.nextStage(-1) !== undefined);
    enable(byPass[1], bench.nextStage(1) !== undefined);
    enable(byDecision[0], traits.step > 0);
    enable(byDecision[1], traits.step < bench.lastStep);
    press(hideIdle, bench.local.hideIdle);
    const [whole, before] = [stage, stage - 1].map((index) => answers.peek("summary", "main", index));
    const { decisionNumber } = bench;
    const series = decisionNumber === undefined ? undefined : answers.get("counts", stage);
    if (bench.outline.stages[stage].decisions) answers.wish("counts", stage);
    if (!hasChanged(traits.step, bench.decision, whole, before, series)) return;
    const summary = decisionNumber === undefined ? whole : countsAt(series, decisionNumber);
    fill(sentence, words());
    sentence.title = sentence.textContent ?? "";
    fill(counts, countsLine(summary, before));
  }

  const controls = h("div.controls", {}, h("span.pair", {}, byPass[0], "Pass", byPass[1]), hasDecisions && h("span.pair", {}, byDecision[0], "Decision", byDecision[1]), slider,
    hideIdle);
  const element = h("div.stepper", {}, stages.element, controls, h("div.why", {}, sentence, counts), conflict.element);
  return { element, update };
}

// The verdict of the current stage. For a fault, the life of its buffer as a picture, and its replay.

import { bringIntoView, button, changeDetector, clamp, copyButton, counted, fill, h, number, problem, select } from "../core/dom.js";
import { verdictBadge } from "../parts/stage_facts.js";
import { replayer } from "./replay.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Note, Part } from "../core/types.js" */
/** @import { Section, Verdict } from "../parts/stage_facts.js" */

/**
 * @typedef {{body: string, width: number, height: number, unrecorded?: number, error?: string}} Life
 *
 * @typedef {object} Card
 * @property {string} title
 * @property {string} message
 * @property {string} function
 * @property {(Note & {id: number})[]} story
 * @property {[label: string, id: number | null, words: string][]} facts
 * @property {Life} sketch the story alone, which stands in until the run has been made again
 * @property {string} text
 */

const [SMALLEST, LARGEST] = [0.85, 1.15]; // how far the picture is scaled to fit the pane

const LEGEND = [["┃", "heap", "a name holds the buffer"], ["┇", "warning", "it dangles"], ["→", "heap", "hand-over"], ["◆", "generated", "branch or trip"]];

const drawSection = (/** @type {Section} */ { title, warning, notes, count }) =>
  h("section.findings", {}, h(warning ? "b.undecided" : "b", {}, `${warning} ${title}`),
    h("ul", {}, notes.map(([id, text]) => h("li", { "data-id": id || undefined }, text)), count > notes.length && h("li", {}, `And ${number(count - notes.length)} more.`)));

function drawLife(/** @type {HTMLElement} */ canvas, /** @type {Life} */ { body, width, height }) {
  const size = `width:clamp(${SMALLEST * width}px, 100%, ${LARGEST * width}px)`;
  canvas.innerHTML = `<svg class="ml-picture" viewBox="0 0 ${width} ${height}" style="${size}">${body}</svg>`; // svg.py has escaped all text
}

function keepNamesInSight(/** @type {HTMLElement} */ canvas, /** @type {HTMLElement} */ scroller) {
  const svg = canvas.querySelector("svg");
  if (!svg?.clientHeight) return;
  const hidden = clamp(scroller.scrollTop - canvas.offsetTop, 0, svg.clientHeight);
  svg.querySelector(".ml-lane-names")?.setAttribute("transform", `translate(0 ${(hidden * svg.viewBox.baseVal.height) / svg.clientHeight})`);
}

/** @type {(bench: Bench) => Part} */
export default function faultsPane(bench) {
  let chosen = 0;
  let isReplaying = false;
  /** @type {Card | undefined} */ let card;
  const [headline, canvas, remark, facts, findings] = [h("div.headline"), h("div.life"), h("p.dim"), h("dl"), h("div")];
  const body = h("div.scroller.card", { onscroll: () => keepNamesInSight(canvas, body) }, headline, canvas, remark, facts, findings);
  const legend = h("div.legend", {}, LEGEND.map(([glyph, style, words]) => h("span", {}, h(`b.${style}`, {}, glyph), words)));
  const replay = replayer(bench, canvas, body);
  const menu = select("Fault", (value) => {
    chosen = Number(value);
    bench.redraw();
  });
  const toggleReplay = () => {
    isReplaying = !isReplaying;
    bench.redraw();
  };
  const replayButton = button("", "Step through the failing run, op by op", toggleReplay);
  replayButton.classList.add("ml-primary");
  const toolbar = h("div.toolbar", {}, replayButton, menu, h("span.spacer"), copyButton("Copy as text", () => card?.text ?? ""));
  const changed = { stage: changeDetector(), verdict: changeDetector(), card: changeDetector(), headline: changeDetector(), life: changeDetector() };

  function showVerdict(/** @type {Verdict | undefined} */ verdict) {
    const { faults = [], sections = [], faultCount = 0 } = verdict ?? {};
    fill(menu, faults.map((title, i) => h("option", { value: i }, `${i + 1} of ${number(faultCount)}: ${title}`)));
    menu.value = String(chosen);
    menu.hidden = faults.length < 2;
    fill(findings, sections.map(drawSection));
  }

  /** A verdict that is about more than the chosen fault, such as a wrong result, stands above it. */
  function showHeadline(/** @type {Verdict | undefined} */ verdict, /** @type {string | undefined} */ error) {
    const isOwn = !card || verdict?.isFromBlame;
    const own = verdict && isOwn && (verdict.error ? problem(verdict.error) : h("p", {}, verdictBadge(verdict), " ", verdict.about));
    fill(headline, own, !own && error && problem(error), card && h("p", {}, h("b.fault", {}, `✕ ${card.title}`), " ", card.message));
  }

  function showLife(/** @type {Card} */ { sketch }, /** @type {Life | undefined} */ life) {
    drawLife(canvas, life?.body ? life : sketch);
    const unrecorded = life?.unrecorded && `The first ${counted(life.unrecorded, "op")} of this run were not recorded, so the uses and branches among them are missing.`;
    remark.textContent = life?.error ? `Only the outline is drawn: ${life.error}` : unrecorded || "";
    // The picture ends in the fault, which matters most.
    const last = canvas.querySelector("[data-kind=bad]");
    body.scrollTop = 0;
    if (last) requestAnimationFrame(() => isReplaying || bringIntoView(last, body));
  }

  function update() {
    const { answers, stage } = bench;
    if (changed.stage(stage)) chosen = 0;
    const answer = answers.get("fault", stage, chosen);
    if (!answer) return;
    card = answer.story ? answer : undefined;
    /** @type {Life | undefined} */ const life = card && (isReplaying ? answers.get("life", stage, chosen) : answers.wish("life", stage, chosen));
    /** @type {Verdict | undefined} */ const verdict = card ? answers.wish("verdict", "main", stage) : answers.get("verdict", "main", stage);
    if (changed.verdict(verdict)) showVerdict(verdict);
    if (changed.headline(answer, verdict)) showHeadline(verdict, answer.error);
    toolbar.hidden =
      canvas.hidden =
      remark.hidden =
      facts.hidden =
        !card;
    const replays = Boolean(card) && isReplaying;
    replayButton.textContent = replays ? "■ Stop the replay" : "▶ Replay";
    replay.controls.hidden = replay.heap.hidden = !replays;
    headline.hidden = replays;
    legend.hidden = !card || replays;
    if (!card) return;
    if (changed.card(card)) {
      fill(facts, card.facts.flatMap(([label, id, words]) => [h("dt", {}, label), h("dd", {}, h("div.mono", { "data-id": id ?? undefined }, words))]));
      if (card.function !== bench.traits.function) bench.set({ function: card.function });
    }
    if (changed.life(card, life, replays)) showLife(card, life);
    bench.shown.notes = card.story;
    if (replays) replay.show(answers.get("replay", stage, chosen));
    else bench.shown.cursor = card.story[card.story.length - 1].id;
  }

  const keys = () => (card && isReplaying ? { ...replay.keys, Escape: toggleReplay } : {});
  return { element: h("section.pane", {}, toolbar, replay.controls, body, legend, replay.heap), update, keys };
}

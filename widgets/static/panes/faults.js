// The verdict of the current stage. For a fault, its story and its replay.

import { button, changeDetector, copyButton, fill, h, problem, select } from "../core/dom.js";
import { valueChip } from "../core/selection.js";
import { verdictBadge } from "../parts/stage_facts.js";
import { replayer } from "./replay.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Part } from "../core/types.js" */

/**
 * @typedef {object} Card
 * @property {string} title
 * @property {string} message
 * @property {string} place
 * @property {string} function
 * @property {{id: number, words: string, place: string, made: string, tone: string}[]} story
 * @property {[id: number, name: string, how: string][][]} chains
 * @property {[id: number, words: string][]} path
 * @property {string} inputs
 * @property {string} text
 */

const NUMERALS = "①②③④⑤";

/** @type {(label: string, ...content: any[]) => HTMLElement[]} */
const fact = (label, ...content) => [h("dt", {}, label), h("dd", {}, ...content)];

function drawCard(/** @type {Card} */ card) {
  const chain = (/** @type {Card["chains"][0]} */ links) => h("div", {}, links.flatMap(([id, name, how], i) => [i > 0 && h("span.dim", {}, ` ─${how}→ `), valueChip(id, name)]));
  return [
    h("p.headline", {}, h("b.fault", {}, `✕ ${card.title}`), " ", card.message),
    h("ol.story", {},
      card.story.map(({ id, words, place, made, tone }, i) =>
        h("li", { "data-id": id }, h(`b.${tone}`, {}, NUMERALS[i]), h("span", {}, words, made && h("span.dim", {}, ` ✱ by ${made}`)), h("span.dim", {}, place))
      )),
    h("dl", {}, card.chains.length > 0 && fact("One buffer", card.chains.map(chain)),
      card.path.length > 0 && fact("Path", card.path.map(([id, words]) => h("div", { "data-id": id }, words))), fact("Inputs", h("span.mono", {}, card.inputs))),
  ];
}

/** @type {(bench: Bench) => Part} */
export default function faultsPane(bench) {
  let chosen = 0;
  let isReplaying = false;
  const replay = replayer(bench);
  const menu = select("Fault", (value) => {
    chosen = Number(value);
    bench.redraw();
  });
  const replayButton = button("▶ Replay", "Step through the failing run, op by op", () => {
    isReplaying = !isReplaying;
    bench.redraw();
  });
  replayButton.classList.add("ml-primary");
  /** @type {Card | undefined} */ let card;
  const copy = copyButton("Copy as text", () => card?.text ?? "");
  const toolbar = h("div.toolbar", {}, replayButton, menu, h("span.spacer"), copy);
  const body = h("div.scroller.card");
  const changed = { answer: changeDetector(), card: changeDetector(), body: changeDetector() };

  function drawVerdict(/** @type {any} */ answer) {
    if (answer.error) return problem(answer.error);
    return [h("p.headline", {}, verdictBadge(answer), " ", answer.about), h("ul", {}, answer.notes.map((/** @type {string} */ note) => h("li", {}, note)))];
  }

  function update() {
    const answer = bench.answers.get("faults", bench.stage);
    if (!answer) return;
    /** @type {Card[]} */ const cards = answer.cards ?? [];
    if (changed.answer(answer)) {
      fill(menu, cards.map((each, i) => h("option", { value: i }, `${i + 1} of ${cards.length}: ${each.title}, ${each.place}`)));
      if (chosen >= cards.length) chosen = 0;
      menu.value = String(chosen);
    }
    card = cards[chosen];
    menu.hidden = cards.length < 2;
    toolbar.hidden = !card;
    if (changed.card(card) && card && card.function !== bench.traits.function) bench.set({ function: card.function });
    const replays = Boolean(card) && isReplaying;
    replayButton.textContent = replays ? "‹ Back to the story" : "▶ Replay";
    if (changed.body(answer, card, replays)) fill(body, replays ? replay.element : card ? drawCard(card) : drawVerdict(answer));
    if (!card) return;
    bench.shown.notes = card.story.map(({ id, words, tone }, i) => ({ id, text: `${NUMERALS[i]} ${words}`, tone }));
    if (replays) replay.show(bench.answers.get("replay", bench.stage, chosen));
    else bench.shown.cursor = card.story[card.story.length - 1].id;
  }

  return { element: h("section.pane", {}, toolbar, body), update };
}

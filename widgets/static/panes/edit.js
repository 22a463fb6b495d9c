// The IR before and after the current pass, side by side and lined up by op identity.

import { button, changeDetector, clamp, counted, fill, h, problem } from "../core/dom.js";
import { light } from "../core/selection.js";
import { codeOf } from "../ir/code.js";
import { MARKS, typesToggle } from "../ir/listing.js";
import { Scroller } from "../ir/scroller.js";
import { verdictBadge } from "../parts/stage_facts.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Part, Row } from "../core/types.js" */
/** @typedef {{before?: Row, after?: Row, change?: keyof typeof MARKS}} Pair */

const CONTEXT = 3;

/** The rows that are there, each under a key that the same row has in another stage. */
function keyed(/** @type {Row[]} */ rows) {
  /** @type {Map<number, number>} */ const seen = new Map();
  return new Map(rows.filter((row) => row.change !== "removed" && row.change !== "left").map((row) => {
    seen.set(row.id, (seen.get(row.id) ?? 0) + 1);
    return [`${row.id} ${seen.get(row.id)}`, row];
  }));
}

/** A moved op, with all that it holds, stands alone on each side. */
function linedUp(/** @type {Row[]} */ oldRows, /** @type {Row[]} */ newRows) {
  const moved = new Set(newRows.flatMap((row, i) => (row.change === "moved" ? newRows.slice(i, i + (row.span ?? 0) + 1).map(({ id }) => id) : [])));
  const [before, after] = [keyed(oldRows), keyed(newRows)];
  const waiting = before.entries();
  /** @type {Pair[]} */ const pairs = [];
  let next = waiting.next().value;
  /** Take old rows while `goOn` holds for them. */
  function takeOld(/** @type {(key: string, row: Row) => boolean} */ goOn) {
    for (; next && goOn(...next); next = waiting.next().value) {
      pairs.push({ before: next[1], change: after.has(next[0]) ? "moved" : "removed" });
      before.delete(next[0]);
    }
  }
  for (const [key, row] of after) {
    const change = /** @type {Pair["change"]} */ (row.change);
    takeOld((old, { id }) => !after.has(old) || moved.has(id));
    if (before.has(key) && !moved.has(row.id)) {
      takeOld((old) => old !== key);
      pairs.push({ before: before.get(key), after: row, change });
      next = waiting.next().value;
    } else pairs.push({ after: row, change: change ?? (moved.has(row.id) ? "moved" : "added") });
  }
  takeOld(() => true);
  return pairs;
}

/** Sets removed rows beside those that replace them: at the top, or else level with the culprit's edit. */
function withReplacements(/** @type {Pair[]} */ pairs, /** @type {number[]} */ edits) {
  /** @type {Pair[]} */ const joined = [];
  let i = 0;
  const take = (/** @type {Pair["change"]} */ change) => {
    const start = i;
    while (i < pairs.length && pairs[i].change === change) i++;
    return pairs.slice(start, i);
  };
  while (i < pairs.length) {
    const [removed, added] = [take("removed"), take("added")];
    const offset = clamp(added.findIndex(({ after }) => edits.includes(after?.id ?? 0)), 0, added.length - removed.length);
    for (let row = 0; row < Math.max(removed.length, added.length); row++) joined.push({ before: removed[row - offset]?.before, after: added[row]?.after, change: "added" });
    if (!removed.length && !added.length) joined.push(pairs[i++]);
  }
  return joined;
}

/** @type {(bench: Bench) => Part} */
export default function editPane(bench) {
  /** @type {Pair[]} */ let pairs = [];
  /** @type {{index: number, skipped: number}[]} a pair, or a gap that starts with it */ let items = [];
  /** @type {Set<number>} */ const opened = new Set();
  /** @type {number[]} */ let edits = [];
  let current = -1;
  const scroller = new Scroller((position) => drawItem(items[position]), (chunk) => light(chunk, bench));
  scroller.element.classList.add("ml-listing");
  const [before, after, notice] = [h("div.toolbar"), h("span.spacer"), h("div")];
  const types = typesToggle(bench);
  const changed = { rows: changeDetector(), looks: changeDetector() };

  function drawSide(/** @type {Row | undefined} */ row, /** @type {Pair["change"]} */ change) {
    if (!row) return h("div.absent");
    const styles = [change, change && edits.includes(row.id) && "guilty"].filter(Boolean);
    // A change may be to nothing but a type.
    const code = codeOf(change === "changed" ? row : { ...row, was: undefined }, !bench.traits.types && change !== "changed");
    return h(["div.row", ...styles].join("."), { "data-id": row.id, title: row.made && `Made by ${row.made}` },
      h(`span.number${row.made ? ".generated" : ""}`, {}, row.made ? "✱" : row.line ? String(row.line) : ""), h("span.mark", {}, change && MARKS[change]), h("span"), code);
  }

  function drawItem(/** @type {typeof items[0]} */ { index, skipped }) {
    const { before, after, change } = pairs[index];
    if (!skipped) return h("div.sides", {}, drawSide(before && { ...before, was: undefined }, change === "added" ? "removed" : change), drawSide(after, change));
    const open = () => {
      for (let i = index; i < index + skipped; i++) opened.add(i);
      layOut();
    };
    return h("div.gap", { onclick: open }, `⋯ ${counted(skipped, "unchanged line")}`);
  }

  /** What is at the top stays there. */
  function layOut() {
    const [top] = scroller.inView();
    const anchor = items[top?.position]?.index;
    items = [];
    pairs.forEach((pair, index) => {
      const isShown = opened.has(index) || pair.after?.function || pairs.slice(Math.max(index - CONTEXT, 0), index + CONTEXT + 1).some(({ change }) => change);
      const last = items.at(-1);
      if (!isShown && last?.skipped) last.skipped++;
      else items.push({ index, skipped: isShown ? 0 : 1 });
    });
    scroller.reset(items.length, Math.max(items.findIndex(({ index }) => index === anchor), 0), top?.offset ?? 4);
  }

  function reveal(/** @type {number} */ index) {
    const position = items.findIndex((item) => item.index === index && !item.skipped);
    if (position < 0) return;
    current = index;
    for (const near of [position - CONTEXT, position + CONTEXT, position]) if (items[near]) scroller.reveal(near);
  }

  function goToChange(/** @type {1 | -1} */ direction) {
    const starts = pairs.flatMap(({ change }, i) => (change && !pairs[i - 1]?.change ? [i] : []));
    reveal((direction > 0 ? starts.find((i) => i > current) : starts.findLast((i) => i < current)) ?? current);
  }

  /** The first of the culprit's edits, on both sides if they fit, or else the first change. */
  function revealEdit() {
    const places = [pairs.findIndex(({ before }) => before?.id === edits[0]), pairs.findIndex(({ after }) => after?.id === edits[0])];
    current = -1;
    if (edits.length) places.forEach(reveal);
    else goToChange(1);
  }

  function update() {
    types.update();
    const { stage, answers, listing } = bench;
    const { stages } = bench.outline;
    const old = stage ? answers.get("listing", "main", stages[stage - 1].listed) : {};
    if (!old || !listing) return;
    const verdicts = [stage - 1, stage].map((index) => (index < 0 ? undefined : answers.peek("verdict", "main", index)));
    edits = verdicts[1]?.edits ?? [];
    const isNew = changed.rows(stage, old.rows, listing.rows, edits.join());
    if (isNew) {
      pairs = old.rows && listing.rows ? withReplacements(linedUp(old.rows, listing.rows), edits) : [];
      [items, scroller.element.scrollTop] = [[], 0];
      opened.clear();
      const error = listing.error ?? old.error;
      const words = stage ? "This pass changed nothing." : "This is the first stage, so there is nothing to compare it with.";
      fill(notice, error ? problem(error) : !pairs.some(({ change }) => change) && h("p.empty", {}, words));
      scroller.element.hidden = notice.hasChildNodes();
    }
    if (!changed.looks(pairs, ...verdicts, bench.traits.types)) return;
    fill(before, stage > 0 && [h("span.spacer", {}, h("b", {}, "Before "), verdictBadge(verdicts[0]))]);
    fill(after, h("b", {}, "After "), verdictBadge(verdicts[1]), h("span.dim", {}, ` ${stages[stage].name}`));
    layOut();
    if (isNew) revealEdit();
  }

  const changes = h("span.pair", {}, button("‹", "Previous change", () => goToChange(-1)), "Change", button("›", "Next change", () => goToChange(1)));
  const heading = h("div.sides.sides-heading", {}, before, h("div.toolbar", {}, after, changes, types.element));
  return { element: h("section.pane", {}, heading, notice, scroller.element), update };
}

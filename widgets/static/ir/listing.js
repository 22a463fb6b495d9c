// Rows of IR with their diff marks, folds and notes.

import { button, changeDetector, counted, h, number, press } from "../core/dom.js";
import { isSamePlace, placeOf } from "../core/places.js";
import { light } from "../core/selection.js";
import { codeOf, plainText, valueIds } from "./code.js";
import { Scroller } from "./scroller.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Note, Part, Place, Row } from "../core/types.js" */

/** @import { Verdict } from "../parts/stage_facts.js" */

/** @type {Record<string, string>} */
const BOUNDS = { proved: "✓ in bounds", conditional: "in bounds when…", unchecked: "bounds not checked", undecided: "? bounds", fault: "✕ out of bounds" };
export const MARKS = { added: "+", removed: "−", changed: "~", moved: "↕" };
const CONTEXT = 2;
const LONG_REMOVAL = 12; // rows, of which the middle ones are folded
const LONG_ROW = 40; // pieces of text
const CUT_ROW = 18;
const NEAR_ROWS = 8;

export class Listing {
  constructor(/** @type {Bench} */ bench) {
    this.bench = bench;
    /** @type {Row[]} */ this.rows = [];
    /** @type {{index: number, skipped?: number}[]} what is drawn: a row, or a gap that starts with it */ this.items = [];
    /** @type {Map<number, boolean>} the folds that the user chose, by op */ this.folds = new Map();
    /** @type {Set<number>} rows that the user wants to see, and in full */ this.opened = new Set();
    /** @type {{decision?: number, subjects?: number[], changesOnly?: boolean, notes?: Note[], cursor?: number, match?: number, place?: Place}} */
    this.options = {};
    /** @type {Verdict["bounds"]} */ this.bounds = undefined;
    this.foldedRows = 0;
    this.hasChanged = changeDetector();
    this.scroller = new Scroller((position) => this.drawItem(position), (chunk) => light(chunk, bench));
    this.element = this.scroller.element;
    this.element.classList.add("ml-listing");
    Object.assign(this.element, { tabIndex: 0, role: "group", ariaLabel: "IR; arrow keys select ops, Enter their values" });
  }

  show(/** @type {Row[]} */ rows, /** @type {Listing["options"]} */ options = {}, /** @type {Listing["bounds"]} */ bounds = undefined) {
    if (!this.hasChanged(rows, this.bench.traits.types, JSON.stringify(options), bounds && asText(bounds))) return;
    this.bounds = bounds;
    if (rows !== this.rows) this.opened.clear();
    this.options = options;
    this.layOut(rows);
  }

  /** The selected row, or else the topmost that survives, keeps its place on the screen. */
  layOut(rows = this.rows) {
    const seen = this.scroller.inView().map((each) => ({ ...each, row: this.rows[this.items[each.position].index] }));
    const selected = seen.filter(({ item }) => item.matches(".ml-selected, :has(.ml-selected)"));
    const atTop = this.element.scrollTop === 0;
    const above = this.rows.slice(0, seen.length ? this.items[seen[0].position].index : 0);
    this.rows = rows;
    this.items = this.chooseItems();
    const positions = new Map(this.items.map(({ index }, position) => [keyOf(rows[index]), position]));
    const survives = (/** @type {Row} */ row) => keyOf(row) && positions.has(keyOf(row));
    const anchor = [...selected, ...(atTop ? [] : seen)].find(({ row }) => survives(row));
    // If all in view was made by the pass that we leave, stay by the nearest op above it.
    const nearest = anchor ? undefined : above.findLast(survives);
    const fallback = nearest ? positions.get(keyOf(nearest)) : atTop ? 0 : Math.min(seen[0]?.position ?? 0, this.items.length - 1);
    this.scroller.reset(this.items.length, anchor ? positions.get(keyOf(anchor.row)) : fallback, anchor?.offset ?? 4);
  }

  isFolded(/** @type {Row} */ row) {
    return Boolean(row.span && (this.folds.get(row.id) ?? row.folded));
  }

  chooseItems() {
    const { rows } = this;
    const isNear = (/** @type {number} */ i) => rows.slice(Math.max(i - CONTEXT, 0), i + CONTEXT + 1).some((row) => row.change);
    const isDeepInRemoval = (/** @type {number} */ i) => i >= LONG_REMOVAL / 2 && rows.slice(i - LONG_REMOVAL / 2, i + LONG_REMOVAL / 2).every(isGone);
    const isSkipped = (/** @type {number} */ i) => isGone(rows[i]) ? isDeepInRemoval(i) : this.options.changesOnly && !rows[i].function && !isNear(i);
    /** @type {Listing["items"]} */
    const items = [];
    this.foldedRows = 0;
    for (let index = 0; index < rows.length; index++) {
      const hidden = this.isFolded(rows[index]) ? (rows[index].span ?? 0) : 0;
      const last = items[items.length - 1];
      if (this.opened.has(index) || !isSkipped(index)) items.push({ index });
      else {
        if (last?.skipped) last.skipped += hidden + 1;
        else items.push({ index, skipped: hidden + 1 });
        this.foldedRows++;
      }
      this.foldedRows += hidden;
      index += hidden;
    }
    return items;
  }

  /** Whether a row's change is made by a decision that is yet to come. */
  isLater(/** @type {Row} */ row) {
    return (row.decision ?? -1) > (this.options.decision ?? Infinity);
  }

  gapNoun(/** @type {Row} */ first) {
    if (!isGone(first)) return "unchanged line";
    return this.options.decision === undefined ? `${first.change === "left" ? "moved" : "removed"} line` : "more line";
  }

  drawItem(/** @type {number} */ position) {
    const { index, skipped } = this.items[position];
    const row = this.rows[index];
    const { subjects = [], notes = [], cursor, match, place } = this.options;
    if (skipped) return h("div.gap", { onclick: () => this.open(index, skipped) }, `⋯ ${counted(skipped, this.gapNoun(row))}`);
    const isLater = this.isLater(row);
    const change = isLater && row.change !== "added" && row.change !== "moved" ? undefined : row.change;
    const styles = [
      change,
      isLater && change && "later",
      subjects.includes(row.id) && change !== "left" && !(isLater && change) && "now",
      row.line !== undefined && row.id === cursor && "cursor",
      index === match && "match",
      isSamePlace(placeOf(row), place) && "from-place",
    ];
    const text = (isLater && row.was) || row.text;
    const cut = text.length > LONG_ROW && !this.opened.has(index) ? text.findIndex((piece, i) => i >= CUT_ROW && typeof piece === "number") + 1 : 0;
    const code = codeOf({ ...row, text: cut ? text.slice(0, cut) : text, function: cut ? undefined : row.function }, !this.bench.traits.types && index !== match);
    if (cut) code.append(h("span.ellipsis", { onclick: () => this.open(index, 1) }, `⋯ ${number(valueIds(text.slice(cut)).length)} more`));
    if (this.isFolded(row)) code.append(h("span.ellipsis", { onclick: () => this.toggleFold(row) }, `⋯ ${counted(row.span ?? 0, "line")} }`));
    if (row.from !== undefined && !isLater) code.append(h("span.moved-from", {}, row.from ? `moved from line ${row.from}` : "moved"));
    const access = isGone(row) || isLater ? undefined : this.bounds?.[row.id];
    if (access) code.append(h(`span.bounds.${access[0]}`, { title: access[1] }, BOUNDS[access[0]]));
    if (row.source && row.source !== this.sourceAbove(position)) code.append(h("span.place", {}, row.source));
    const title = [row.source, row.made && `Made by ${row.made}`, row.was && `Was: ${plainText(row.was).trim()}`].filter(Boolean).join("\n");
    const mine = row.line === undefined || row.change === "left" ? [] : notes.filter((note) => note.id === row.id || (note.line === row.line && !isGone(row)));
    return h(["div.row", ...styles.filter(Boolean)].join("."), { "data-id": row.id, "data-row": index, title: title || undefined },
      h(`span.number${row.made ? ".generated" : ""}`, {}, row.made ? "✱" : row.line ? String(row.line) : ""), h("span.mark", {}, change && change !== "left" && MARKS[change]),
      h("span.fold", row.span ? { onclick: () => this.toggleFold(row) } : {}, row.span ? (this.isFolded(row) ? "▸" : "▾") : ""), code,
      mine.map((note) => h(`span.note.${note.tone}`, { style: code.getAttribute("style")?.replace("padding", "margin") }, note.text)));
  }

  /** That of the nearest op above, so that a run of ops from one place names it once. */
  sourceAbove(/** @type {number} */ position) {
    const above = this.items.slice(Math.max(position - NEAR_ROWS, 0), position).map(({ index }) => this.rows[index]);
    return above.findLast((row) => row.source)?.source;
  }

  toggleFold(/** @type {Row} */ row) {
    this.folds.set(row.id, !this.isFolded(row));
    this.layOut();
    this.bench.redraw();
  }

  open(/** @type {number} */ start, /** @type {number} */ count) {
    for (let index = start; index < start + count; index++) this.opened.add(index);
    this.layOut();
    this.bench.redraw();
  }

  /** The first row of an op or block, or the first that names a value; -1 if there is none. */
  indexOf(/** @type {number} */ id) {
    const has = (/** @type {Row} */ row) => row.id === id || row.text.includes(id);
    const kept = this.rows.findIndex((row) => !isGone(row) && has(row));
    return kept < 0 ? this.rows.findIndex(has) : kept;
  }

  /** The rows of the ops around a row, outermost first. */
  around(/** @type {number} */ index) {
    return this.rows.filter((row, i) => i < index && index <= i + (row.span ?? 0));
  }

  revealRow(/** @type {number} */ index, atTop = false) {
    if (index < 0) return;
    const find = () => this.items.findIndex((item) => item.index === index && !item.skipped);
    if (find() < 0) {
      for (const row of this.around(index)) this.folds.set(row.id, false);
      this.open(index, 1);
    }
    this.scroller.reveal(find(), atTop);
  }

  /** Scroll to something unless it is in view already. */
  reveal(/** @type {number} */ id) {
    const shows = `[data-id="${id}"]`;
    if (!this.scroller.inView().some(({ item, offset }) => offset >= 0 && item.matches(`${shows}, :has(${shows})`)))
      this.revealRow(this.indexOf(id));
  }

  /** The row that the keys act on: the one last clicked or moved to. */
  currentIndex = -1;

  /** The id of the op or block above or below the current one. */
  move(/** @type {1 | -1} */ direction) {
    const stops = this.items.filter(({ index, skipped }) => !skipped && keyOf(this.rows[index])).map(({ index }) => index);
    const from = this.currentIndex >= 0 ? this.currentIndex : this.items[this.scroller.inView()[0]?.position ?? 0]?.index - direction;
    this.currentIndex = (direction > 0 ? stops.find((i) => i > from) : stops.findLast((i) => i < from)) ?? this.currentIndex;
    this.revealRow(this.currentIndex);
    return this.rows[this.currentIndex]?.id;
  }

  /** The id of the current row's next value after `id`. */
  nextValue(/** @type {number | undefined} */ id) {
    const ids = [...new Set(valueIds(this.rows[this.currentIndex]?.text ?? []))];
    return ids[(ids.indexOf(id ?? -1) + 1) % ids.length];
  }
}

/** @type {(bench: Bench) => Part} */
export function typesToggle(bench) {
  const element = button("Types", "Show every type and attribute", () => bench.set({ types: !bench.traits.types }));
  return { element, update: () => press(element, bench.traits.types) };
}

/** @type {WeakMap<object, string>} */ const TEXTS = new WeakMap();

/** Each stage has marks of its own, but after an idle pass they read the same, and nothing needs drawing. */
function asText(/** @type {object} */ bounds) {
  if (!TEXTS.has(bounds)) TEXTS.set(bounds, JSON.stringify(bounds));
  return TEXTS.get(bounds);
}

/** Only the first row of an op, or a label, has an identity of its own. */
const keyOf = (/** @type {Row} */ row) => (row.change !== "left" && (row.line !== undefined || String(row.text[0]).trimStart()[0] === "^") ? row.id : 0);

/** Whether a row belongs only to the stage before. */
const isGone = (/** @type {Row} */ row) => row.change === "removed" || row.change === "left";

// The lines of one source file, each with the bytes that it allocates and holds at the peak.

import { button, changeDetector, counted, h, number } from "../core/dom.js";
import { light, valueChip } from "../core/selection.js";
import { Scroller } from "../ir/scroller.js";
import { sizeInWords } from "../timeline/data.js";

/** @import { Bench } from "../core/bench.js" */

/**
 * @typedef {{bytes: number | null, line: number, source: string, rule: string, reason: string, step: number}} Copy
 *
 * @typedef {object} LineUsage as in usage.py
 * @property {number} line
 * @property {number} allocated
 * @property {number} held
 * @property {number} allocated_in_calls
 * @property {number} held_in_calls
 * @property {string} scopes
 * @property {[id: number, name: string, bytes: number | null, atPeak: boolean][]} buffers
 * @property {Copy[]} copies
 *
 * @typedef {{isFolded: boolean, namesBuffers?: boolean, current?: number, notes: {line: number, text: string, tone: string}[]}} Options
 */

const MOST_NAMED = 12;
const MOST_COPIES = 3;

export class SourceLines {
  /** `onLine` is called with the number of a line that is clicked. */
  constructor(/** @type {Bench} */ bench, /** @type {(line: number) => void} */ onLine) {
    this.bench = bench;
    this.onLine = onLine;
    /** @type {Map<number, LineUsage>} */ this.usage = new Map();
    /** @type {string[]} */ this.texts = [];
    /** @type {number[]} those of the lines on show */ this.numbers = [];
    /** @type {Options} */ this.options = { isFolded: false, notes: [] };
    this.most = { allocated: 1, held: 1 };
    this.hasChanged = changeDetector();
    this.scroller = new Scroller((position) => this.drawLine(position), (chunk) => light(chunk, bench));
    this.element = this.scroller.element;
    this.element.classList.add("ml-listing");
    Object.assign(this.element, { tabIndex: 0, role: "group", ariaLabel: "Source; arrow keys select lines" });
  }

  /** Without `texts`, only the lines that have figures show. */
  show(/** @type {LineUsage[]} */ lines, /** @type {string[] | undefined} */ texts, /** @type {Options} */ options) {
    if (!this.hasChanged(lines, texts, JSON.stringify(options))) return;
    const [top] = this.scroller.inView();
    const topLine = this.numbers[top?.position] ?? 0;
    Object.assign(this, { texts: texts ?? [], options, usage: new Map(lines.map((each) => [each.line, each])) });
    for (const figure of /** @type {const} */ (["allocated", "held"]))
      this.most[figure] = lines.reduce((most, each) => Math.max(most, each[figure] + each[`${figure}_in_calls`]), 1);
    const plain = options.isFolded ? [] : this.texts.map((_, i) => i + 1);
    const wanted = [...plain, ...this.usage.keys(), ...options.notes.map(({ line }) => line), ...(options.current ? [options.current] : [])];
    this.numbers = [...new Set(wanted)].sort((a, b) => a - b);
    this.scroller.reset(this.numbers.length, Math.max(this.numbers.findIndex((line) => line >= topLine), 0), top?.offset ?? 4);
  }

  reveal(/** @type {number} */ line) {
    if (this.numbers.includes(line)) this.scroller.reveal(this.numbers.indexOf(line));
  }

  /** The line's own bytes or, if it has none, in brackets those of what it calls. The bar has both. */
  figure(/** @type {LineUsage | undefined} */ line, /** @type {"allocated" | "held"} */ figure) {
    if (!line) return h("span");
    const [own, inCalls] = [line[figure], line[`${figure}_in_calls`]];
    const isOpen = line.buffers.some(([, , bytes, atPeak]) => bytes === null && (atPeak || figure === "allocated"));
    const size = isOpen ? (own ? `≥${sizeInWords(own)}` : "?") : own ? sizeInWords(own) : "";
    const title = [size && `${size} ${figure === "held" ? "held at the peak" : "allocated"} by this line`, inCalls && `${sizeInWords(inCalls)} by what it calls`];
    const style = `--ml-own:${(100 * own) / this.most[figure]}%;--ml-all:${(100 * (own + inCalls)) / this.most[figure]}%`;
    return h(`span.figure.${figure}${size ? "" : ".dim"}`, { style, title: title.filter(Boolean).join("\n") }, size || (inCalls > 0 && `(${sizeInWords(inCalls)})`));
  }

  drawLine(/** @type {number} */ position) {
    const lineNumber = this.numbers[position];
    const [line, text] = [this.usage.get(lineNumber), this.texts[lineNumber - 1]];
    const isCurrent = lineNumber === this.options.current;
    const isAfterGap = position > 0 && this.numbers[position - 1] < lineNumber - 1;
    const indent = /^[ \t]*/.exec(text ?? "")?.[0].replaceAll("\t", "    ").length ?? 0;
    const code = text === undefined
      ? h("span.text.dim", {}, line?.scopes || line?.buffers.map(([, name]) => name).join(", "))
      : h("span.text", { style: `--ml-indent:${Math.min(indent, 24)}ch`, title: line?.scopes || undefined }, text.trimStart());
    const notes = this.options.notes.filter((note) => note.line === lineNumber).map((note) => h(`span.note.${note.tone}`, {}, note.text));
    const remarks = [...notes, ...this.copies(line?.copies ?? []), ...(isCurrent && this.options.namesBuffers ? buffers(line?.buffers ?? []) : [])];
    const onclick = (/** @type {MouseEvent} */ { target }) => {
      if (!(/** @type {Element} */ (target).closest("[data-id], button")) && getSelection()?.isCollapsed !== false) this.onLine(lineNumber);
    };
    return h(`div.source-line${isCurrent ? ".current" : ""}${isAfterGap ? ".after-gap" : ""}`, { "data-line": lineNumber, onclick }, this.figure(line, "allocated"),
      this.figure(line, "held"), h("span.number", {}, lineNumber ? String(lineNumber) : "?"), code,
      remarks.length > 0 && h("div.remarks", { style: code.getAttribute("style") ?? undefined }, remarks));
  }

  copies(/** @type {Copy[]} */ copies) {
    const shown = copies.slice(0, MOST_COPIES).map(({ bytes, rule, reason, step }) =>
      button(`copies ${sizeInWords(bytes)}: ${rule}`, `${reason}\nClick to go to this decision.`, () => this.bench.set({ step }))
    );
    return copies.length > MOST_COPIES ? [...shown, h("span.dim", {}, `and ${number(copies.length - MOST_COPIES)} more`)] : shown;
  }
}

/** @type {(all: LineUsage["buffers"]) => HTMLElement[]} */
function buffers(all) {
  const named = all.slice(0, MOST_NAMED).map(([id, name, bytes, atPeak]) =>
    h("span.together", {}, valueChip(id, name), h("span.dim", {}, ` ${sizeInWords(bytes)}${atPeak ? " at the peak" : ""}`))
  );
  return all.length > MOST_NAMED ? [...named, h("span.dim", {}, `and ${counted(all.length - MOST_NAMED, "more buffer")}`)] : named;
}

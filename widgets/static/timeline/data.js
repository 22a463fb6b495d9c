// The timeline's data: unpacked once, and then read at one decision.

import { holds } from "../core/progress.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Span } from "../core/progress.js" */

/**
 * @typedef {object} Bar as in widgets/panes/timeline/model.py
 * @property {number} id
 * @property {string} name
 * @property {[glyph: string, style: string, words: string]} look
 * @property {string} about
 * @property {number | null} size
 * @property {number} start
 * @property {number} needed
 * @property {number} end
 * @property {string} fate
 * @property {number | null} counted_from
 * @property {Span} span
 * @property {number[]} uses
 * @property {number[]} frees
 * @property {number | null} offset
 * @property {string} source its scope and place in the program's own source, or ""
 *
 * @typedef {{id: number, name: string, line: number, source: string, generated: number}} AxisOp
 */

/** @type {WeakMap<object, {ops: AxisOp[], lanes: Bar[], slots: Bar[]}>} */
const UNPACKED = new WeakMap();

/** @type {(columns: Record<string, any>) => any[]} */
function rowsOf(columns) {
  const rows = (columns.id ?? []).map(() => ({}));
  for (const [field, column] of Object.entries(columns))
    for (let i = 0; i < rows.length; i++) rows[i][field] = column.codes ? column.values[column.codes[i]] : column[i];
  return rows;
}

/** @type {(bars: Bar[], length: number, endOf: (bar: Bar) => number) => Float64Array} */
function totals(bars, length, endOf) {
  const amounts = new Float64Array(length + 1);
  for (const bar of bars) {
    if (bar.counted_from === null || bar.counted_from > endOf(bar)) continue;
    amounts[bar.counted_from] += bar.size ?? 0;
    amounts[endOf(bar) + 1] -= bar.size ?? 0;
  }
  for (let time = 1; time < length; time++) amounts[time] += amounts[time - 1];
  return amounts.subarray(0, length);
}

/** What holds at the current decision. A time is a position in `ops`. */
export class Snapshot {
  constructor(/** @type {any} */ answer, /** @type {Bench} */ bench) {
    const data = UNPACKED.get(answer) ?? { ops: rowsOf(answer.ops), lanes: rowsOf(answer.lanes), slots: rowsOf(answer.slots) };
    UNPACKED.set(answer, data);
    this.answer = answer;
    this.bench = bench;
    /** @type {AxisOp[]} */ this.ops = data.ops;
    /** @type {Bar[]} */ this.lanes = data.lanes.filter((bar) => holds(bar.span, bench));
    /** @type {Bar[]} */ this.slots = data.slots.filter((bar) => holds(bar.span, bench));
    /** Of all decisions, so that the names keep their room. */
    this.longestName = data.lanes.reduce((most, bar) => Math.max(most, bar.name.length), 0);
    this.live = totals(this.lanes, this.ops.length, (bar) => bar.end);
    this.needed = totals(this.lanes, this.ops.length, (bar) => Math.min(bar.needed, bar.end));
    this.peak = this.live.reduce((most, amount) => Math.max(most, amount), 0);
    this.peakTime = this.live.indexOf(this.peak);
  }

  /** Whether the op at this time stands there at the current decision. */
  stands(/** @type {number} */ time) {
    const span = this.answer.opSpans[time];
    return !span || holds(span, this.bench);
  }

  isAtPeak(/** @type {Bar} */ bar) {
    return bar.counted_from !== null && bar.counted_from <= this.peakTime && this.peakTime <= bar.end;
  }

  /** Every tooltip says with this where something happens. */
  place(/** @type {number} */ time) {
    const { line, source } = this.ops[time];
    return (line ? `line ${line}` : "no source line") + (source && ` [${source}]`);
  }
}

/** As `size_in_words` in Python, so that a figure reads the same everywhere. */
export function sizeInWords(/** @type {number | null} */ size) {
  if (size === null) return "? bytes";
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.max(units.findLastIndex((_, i) => size >= 1024 ** i), 0);
  const amount = size / 1024 ** power;
  const digits = amount >= 100 || power === 4 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return `${amount.toLocaleString("en-US", { ...digits, roundingMode: "halfEven", useGrouping: power === 4 })} ${units[power]}`;
}

// Two pipelines side by side, each as a diff against its input, under the difference of their counts.

import { changeDetector, clamp, fill, h, number, problem, select } from "../core/dom.js";
import { Listing, typesToggle } from "../ir/listing.js";
import { COUNTS, countsLine, countText, isOneSided, verdictBadge } from "../parts/stage_facts.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Outline, Part, Row } from "../core/types.js" */

class Column {
  constructor(/** @type {Bench} */ bench, /** @type {"main" | "other"} */ side) {
    this.bench = bench;
    this.side = side;
    /** @type {(Outline & {error?: string}) | undefined} */ this.outline = undefined;
    /** @type {any} of the chosen stage */ this.summary = undefined;
    /** How many stages before its last this side is. */ this.back = 0;
    this.listing = new Listing(bench);
    this.types = typesToggle(bench);
    this.menu = select("Stage", (value) => this.moveTo(this.last - Number(value)));
    this.label = h("b");
    this.verdict = h("span.spacer");
    this.counts = h("div.counts");
    this.body = h("div.fill");
    this.changed = { outline: changeDetector(), body: changeDetector(), facts: changeDetector(), function: changeDetector(), selection: changeDetector() };
    this.element = h("div.pane", {}, h("div.toolbar", {}, this.label, this.verdict, this.menu, this.types.element), this.counts, this.body);
  }

  get last() {
    return (this.outline?.stages?.length ?? 1) - 1;
  }

  moveTo(/** @type {number} */ back) {
    this.back = clamp(back, 0, this.last);
    this.bench.redraw();
  }

  update() {
    const { bench, side, changed } = this;
    this.types.update();
    const outline = side === "main" ? bench.outline : bench.answers.get("outline", side);
    this.outline = outline;
    if (!outline) return;
    if (changed.outline(outline)) fill(this.menu, outline.stages?.map((/** @type {{name: string}} */ stage, /** @type {number} */ i) => h("option", { value: i }, stage.name)));
    const stage = this.last - this.back;
    this.menu.value = String(stage);
    const [source, judged, twin] = stage < outline.shared ? ["main", 0, 0] : [side, stage, outline.stages?.[stage].twin];
    const error = outline.error ?? (side === "other" && !this.back && outline.refusal);
    const answer = error ? { error } : bench.answers.get("total", source, twin);
    if (!answer) return;
    if (changed.body(answer.error)) fill(this.body, answer.error ? problem(answer.error) : this.listing.element);
    if (answer.rows) this.show(answer.rows);
    const [summary, checked] = ["summary", "verdict"].map((topic) => (answer.error ? null : bench.answers.get(topic, source, judged)));
    this.summary = summary;
    if (!changed.facts(summary, checked)) return;
    fill(this.counts, countsLine(summary, undefined));
    fill(this.verdict, !answer.error && verdictBadge(checked));
  }

  show(/** @type {Row[]} */ rows) {
    const { traits } = this.bench;
    this.listing.show(rows);
    if (this.changed.function(traits.function)) this.listing.revealRow(rows.findIndex((row) => row.function === traits.function), true);
    const id = traits.selection.at(-1);
    if (this.changed.selection(id) && id !== undefined) this.listing.reveal(id);
  }
}

/** What tells two pipelines apart: who made them, or else the passes that only one has, or else the program. */
function labels(/** @type {Outline[]} */ both) {
  const passes = both.map(({ stages }) => (stages ?? []).map((stage) => stage.name));
  const own = passes.map((names, i) => [...new Set(names)].filter((name) => !passes[1 - i].includes(name)));
  const candidates = [both.map(({ label }) => label ?? "other"), both.map(({ label }, i) => [label, ...own[i]].join(" + ")), both.map(({ name }) => name?.split(/[\\/]/).at(-1))];
  return candidates.find(([left, right]) => left !== right) ?? ["left", "right"].map((place) => `${both[0].label} (${place})`);
}

/** How the counts on the right differ from those on the left. */
function difference(/** @type {any} */ left, /** @type {any} */ right) {
  const figures = COUNTS.filter(([key]) => left.counts[key] !== right.counts[key]).map(([key, name]) => {
    const [before, after] = [left, right].map((summary) => countText(summary, key));
    const change = right.counts[key] - left.counts[key];
    const amount = key !== "peak_bytes" ? number(Math.abs(change)) : `${number(Math.round(Math.abs((1000 * change) / left.counts[key])) / 10)}%`;
    // Bounds, or a share of nothing, have no difference.
    const isKnown = ![before, after].some(isOneSided) && (key !== "peak_bytes" || left.counts[key] > 0);
    return h("span", {}, `${name} ${before} → ${after} `,
      isKnown && h(change < 0 ? "b.less" : "b.more", {}, `${before}${after}`.includes("≈") && "about ", change < 0 ? "−" : "+", amount));
  });
  return figures.length ? figures : [h("span", {}, "the same counts")];
}

/** @type {(bench: Bench) => Part} */
export default function comparePane(bench) {
  const columns = [new Column(bench, "main"), new Column(bench, "other")];
  const [left, right] = columns;
  const figures = h("div.difference");
  const hasChanged = changeDetector();

  function update() {
    for (const column of columns) column.update();
    if (!hasChanged(right.outline, left.summary, right.summary)) return;
    const names = right.outline ? labels([bench.outline, right.outline]) : [bench.outline.label, ""];
    for (const [i, { label }] of columns.entries()) label.title = label.textContent = names[i] ?? "";
    const hasCounts = left.summary?.counts && right.summary?.counts;
    const lack = right.outline?.refusal ? "The passes on the right stopped, so there are no counts to compare." : "No counts to compare yet.";
    fill(figures, h("span.dim", {}, hasCounts ? "From left to right:" : lack), hasCounts ? difference(left.summary, right.summary) : []);
  }

  /** The keys step both sides at once. */
  const moveBack = (/** @type {number} */ stages) => () => {
    for (const column of columns) column.moveTo(column.back + stages);
  };
  const pick = (/** @type {(listing: Listing) => number | undefined} */ next) => () => {
    const id = next((right.element.contains(document.activeElement) ? right : left).listing);
    if (id !== undefined) bench.select(id);
  };
  const keys = () => ({
    ArrowLeft: moveBack(1),
    ArrowRight: moveBack(-1),
    Home: moveBack(Infinity),
    End: moveBack(-Infinity),
    ArrowUp: pick((listing) => listing.move(-1)),
    ArrowDown: pick((listing) => listing.move(1)),
  });

  return { element: h("section.compare", {}, figures, left.element, right.element), update, keys };
}

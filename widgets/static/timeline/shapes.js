// Building SVG along a time axis. Strings always become text, never markup.

import { clamp } from "../core/dom.js";

export const CHARACTER = 7.25; // the width of one, in the monospace of picture.css
export const STARTS_AT = 0.2; // of the way through its op; everything else happens in the middle
export const MARGIN = 8;
const THINNEST = 2; // pixels, so that the shortest life still shows

/** @typedef {SVGElement | string | false | undefined} Shape */

/**
 * @param {string} tag with classes, as for `h`
 * @param {Record<string, string | number | undefined>} [attributes]
 * @param {...(Shape | Shape[])} children
 */
export function s(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = /** @type {SVGElement} */ (document.createElementNS("http://www.w3.org/2000/svg", name));
  for (const [key, value] of Object.entries(attributes)) if (value !== undefined) element.setAttribute(key, String(value));
  element.classList.add(...classes.map((each) => `ml-${each}`));
  element.append(...present(children.flat()));
  return element;
}

export const present = (/** @type {Shape[]} */ shapes) => /** @type {(SVGElement | string)[]} */ (shapes.filter(Boolean));

export const tip = (/** @type {string} */ words) => s("title", {}, words);

/** Cut in the middle, because generated names differ at their ends. @type {(words: string, most: number) => string} */
export function shortened(words, most) {
  const tail = Math.floor(most / 3);
  return words.length <= most ? words : `${words.slice(0, most - tail - 1)}…${words.slice(-tail)}`;
}

/** Lays the times `from` to `to` between the pixels `left` and `right`. Names go left of that, and sizes right. */
export class Scale {
  constructor(/** @type {number} */ from, /** @type {number} */ to, /** @type {number} */ left, /** @type {number} */ right) {
    this.from = from;
    this.to = to;
    this.left = left;
    this.right = right;
    this.pixelsPerOp = (right - left) / (to - from);
  }

  x(/** @type {number} */ time) {
    return this.left + (time - this.from) * this.pixelsPerOp;
  }

  timeAt(/** @type {number} */ x) {
    return this.from + (x - this.left) / this.pixelsPerOp;
  }

  /** Whether the middle of the op at this time is in sight. */
  shows(/** @type {number} */ time) {
    return this.from <= time + 0.5 && time + 0.5 <= this.to;
  }

  /** A rectangle from one time to another, as far as it is in sight. @type {(style: string, start: number, stop: number, y: number, height: number) => Shape} */
  bar(style, start, stop, y, height) {
    if (stop < start || stop < this.from || start > this.to) return false;
    const [x, end] = [start, stop].map((time) => clamp(this.x(time), this.left, this.right));
    return s(`rect.${style}`, { x, y, width: Math.max(end - x, THINNEST), height });
  }

  /** A vertical line through the middle of an op. @type {(style: string, time: number, top: number, bottom: number) => Shape} */
  line(style, time, top, bottom) {
    const x = this.x(time + 0.5);
    return this.shows(time) && s(`line.${style}`, { x1: x, x2: x, y1: top, y2: bottom });
  }
}

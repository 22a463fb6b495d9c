// A long list of which only the part in view is in the document. Its items may differ in height.

import { bringIntoView, fill, h } from "../core/dom.js";

const CHUNK = 50;
const GUESSED_HEIGHT = 19;
const MARGIN = 300;

export class Scroller {
  /**
   * @param {(position: number) => HTMLElement} draw
   * @param {(chunk: HTMLElement) => void} afterDrawing
   */
  constructor(draw, afterDrawing) {
    this.draw = draw;
    this.afterDrawing = afterDrawing;
    this.length = 0;
    this.lastTop = 0;
    /** @type {HTMLElement[]} */ this.chunks = [];
    /** @type {(() => void)[]} what has to wait until the list is on screen */ this.deferred = [];
    this.element = h("div.scroller", { onscroll: () => this.drawInView() });
    new ResizeObserver(() => {
      // JupyterLab takes a cell out of the document while it is out of sight, which resets the scroll.
      if (!this.element.scrollTop) this.element.scrollTop = this.lastTop;
      this.drawInView();
      if (this.element.clientHeight) { for (const action of this.deferred.splice(0)) action(); }
    }).observe(this.element);
  }

  /** Start afresh, with the item at `position` as far from the top as `offset` says. */
  reset(/** @type {number} */ length, position = 0, offset = 0) {
    const left = this.element.scrollLeft;
    this.length = length;
    this.chunks = Array.from({ length: Math.ceil(length / CHUNK) }, (_, i) => h("div", { style: `height:${Math.min(CHUNK, length - i * CHUNK) * GUESSED_HEIGHT}px` }));
    fill(this.element, this.chunks);
    if (!length) return;
    const item = this.item(position);
    this.element.scrollTop = item.offsetTop - offset;
    this.drawInView();
    this.element.scrollTo(left, item.offsetTop - offset);
  }

  /** The items in view, each with its distance from the top. */
  inView() {
    const { scrollTop, clientHeight } = this.element;
    return this.chunks.flatMap((chunk, i) => [...chunk.children].map((item, j) => ({ item: /** @type {HTMLElement} */ (item), position: i * CHUNK + j }))).map((
      { item, position },
    ) => ({ item, position, offset: item.offsetTop - scrollTop })).filter(({ item, offset }) => offset + item.offsetHeight > 0 && offset < clientHeight);
  }

  reveal(/** @type {number} */ position, atTop = false) {
    if (!this.element.clientHeight) return void this.deferred.push(() => position < this.length && this.reveal(position, atTop));
    const item = this.item(position);
    if (atTop && position > 1) this.element.scrollTop = item.offsetTop - 4;
    else bringIntoView(item, this.element);
    this.drawInView();
  }

  item(/** @type {number} */ position) {
    return /** @type {HTMLElement} */ (this.drawChunk(Math.floor(position / CHUNK)).children[position % CHUNK]);
  }

  drawChunk(/** @type {number} */ index) {
    const chunk = this.chunks[index];
    if (!chunk.firstChild) {
      const start = index * CHUNK;
      fill(chunk, Array.from({ length: Math.min(CHUNK, this.length - start) }, (_, i) => this.draw(start + i)));
      chunk.style.height = "";
      this.afterDrawing(chunk);
    }
    return chunk;
  }

  drawInView() {
    const { element } = this;
    if (!element.clientHeight) return;
    this.chunks.forEach((chunk, index) => {
      const [top, height] = [chunk.offsetTop - element.scrollTop, chunk.offsetHeight];
      const distance = Math.max(-top - height, top - element.clientHeight);
      if (distance < MARGIN && !chunk.firstChild) {
        this.drawChunk(index);
        if (top + height < element.clientHeight / 2) element.scrollTop += chunk.offsetHeight - height;
      } else if (distance > 8 * MARGIN && chunk.firstChild) {
        chunk.style.height = `${height}px`;
        fill(chunk);
      }
    });
    this.lastTop = element.scrollTop;
  }
}

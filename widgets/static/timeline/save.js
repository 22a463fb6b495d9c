// Saving what is on the screen as an SVG file that needs no style sheet.

import { h } from "../core/dom.js";
import { OVERVIEW_HEIGHT } from "./overview.js";
import { MARGIN, s } from "./shapes.js";

/** @import { Viewport } from "./viewport.js" */

const HEADING = 22;
const STYLES = ["fill", "fill-opacity", "stroke", "stroke-opacity", "stroke-width", "stroke-dasharray", "paint-order", "font-family", "font-size", "font-weight", "text-anchor"];

function withStyles(/** @type {SVGElement} */ picture) {
  const copy = /** @type {SVGElement} */ (picture.cloneNode(true));
  const copies = copy.querySelectorAll("*");
  for (const [i, shape] of picture.querySelectorAll("*").entries()) {
    const style = getComputedStyle(shape);
    for (const name of STYLES) copies[i].setAttribute(name, style.getPropertyValue(name));
  }
  return /** @type {SVGElement[]} */ ([...copy.children]);
}

export function savePicture(/** @type {Viewport} */ { overview, detail, scroller }, /** @type {string} */ heading) {
  const [width, height] = [scroller.clientWidth, Math.min(scroller.clientHeight, detail.clientHeight)];
  const { backgroundColor, color } = getComputedStyle(scroller);
  const file = s("svg", { width, height: HEADING + OVERVIEW_HEIGHT + height }, s("rect", { width: "100%", height: "100%", fill: backgroundColor }),
    s("text", { x: MARGIN, y: 15, fill: color, "font-family": "sans-serif", "font-size": 12 }, heading), s("svg", { y: HEADING }, withStyles(overview)),
    s("svg", { y: HEADING + OVERVIEW_HEIGHT, width, height, viewBox: `0 ${scroller.scrollTop} ${width} ${height}` }, withStyles(detail)));
  h("a", { download: "timeline.svg", href: `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(file).toWellFormed())}` }).click();
}

// Syntax colouring for one row of IR.

import { h } from "../core/dom.js";

/** @import { Row } from "../core/types.js" */

const TOKEN =
  /("(?:[^"\\]|\\.)*")|(@[\w$.-]+|\^[\w$.-]+)|(\b(?:memref|tensor|vector)<(?:[^<>]|->|<(?:[^<>]|->)*>)*>)|(\b[a-z_]\w*\.[a-z_][\w.]*|^\s*(?:return|call|module)\b|(?<== )call\b)/g;
const LONG_ATTRIBUTES = 36;
const STYLES = ["string", "symbol", "type", "op"];

/** @type {(text: (string | number)[]) => string} */
export const plainText = (text) => text.filter((piece) => typeof piece === "string").join("");

/** @type {(text: (string | number)[]) => number[]} */
export const valueIds = (text) => text.filter((piece) => typeof piece === "number");

function coloured(/** @type {string} */ text) {
  /** @type {(Node | string)[]} */
  const nodes = [];
  let done = 0;
  for (const match of text.matchAll(TOKEN)) {
    const style = STYLES[match.slice(1).findIndex(Boolean)];
    const memory = style === "op" && /(alloc|alloca|clone)$/.test(match[0]);
    nodes.push(text.slice(done, match.index), h(`span.${memory ? "memory-op" : style}`, {}, match[0]));
    done = match.index + match[0].length;
  }
  return [...nodes, text.slice(done)];
}

/** Where the list of types that starts at `start` ends: at a bracket that it did not open, or at a region. */
function endOfTypes(/** @type {string} */ text, /** @type {number} */ start) {
  let depth = 0;
  for (let i = start; i < text.length; i++) {
    if (!depth && text.startsWith(" {", i)) return i;
    if ("(<[{".includes(text[i])) depth++;
    else if (")>]}".includes(text[i]) && text[i - 1] !== "-" && --depth < 0) return i;
  }
  return text.length;
}

/** The text between two values, without its types and with long attributes left out. */
function withoutTypes(/** @type {string} */ text, /** @type {boolean} */ isLast) {
  const marks = /"(?:[^"\\]|\\.)*"|\{[^{}]*\}| : | -> /g;
  let [kept, done] = ["", 0];
  for (let mark = marks.exec(text); mark; mark = marks.exec(text)) {
    const isType = mark[0][0] === " ";
    let end = isType ? endOfTypes(text, marks.lastIndex) : marks.lastIndex;
    if (isType && end === text.length && !isLast) end = text.endsWith(", ") ? end - 2 : mark.index;
    if (isType ? end === mark.index : mark[0][0] === "\"" || mark[0].length < LONG_ATTRIBUTES) continue;
    kept += text.slice(done, mark.index) + (isType ? "" : "{…}");
    marks.lastIndex = done = end;
  }
  return kept + text.slice(done);
}

/** Even when `brief`, a row keeps its types if it allocates, declares or names no value. */
export function codeOf(/** @type {Row} */ row, /** @type {boolean} */ brief) {
  const old = row.was && new Set(valueIds(row.was));
  const whole = plainText(row.text);
  const indent = /^ */.exec(whole)?.[0].length ?? 0;
  const keepsTypes = !brief || row.function || row.text.length === 1 || /^ *\^|\.alloca?\b/.test(whole);
  const nodes = row.text.flatMap((piece, i) => {
    if (typeof piece === "number") return [];
    const [text, id] = [i ? piece : piece.slice(indent), row.text[i + 1]];
    if (typeof id === "number") return h(`span.value${old && !old.has(id) ? ".new" : ""}`, { "data-id": id }, text);
    return coloured(keepsTypes ? text : withoutTypes(text, i === row.text.length - 1));
  });
  return h("span.code", { style: `padding-left:${Math.min(indent, 40) + 4.5}ch` }, nodes);
}

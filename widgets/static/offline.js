// The workbench as a page of its own, with every answer packed into it.

import { Answers } from "./core/answers.js";
import { Bench } from "./core/bench.js";
import { workbench } from "./parts/workbench.js";

/** `packed` is gzipped JSON in base 64. */
async function open(/** @type {Bench["panes"]} */ panes, /** @type {string} */ packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { outline, traits, known } = await new Response(stream).json();
  const root = workbench(new Bench(panes, outline, traits, new Answers(undefined, known), () => {}));
  document.body.replaceChildren(root);
  root.focus();
}

export default (/** @type {Bench["panes"]} */ panes) => ({ open: open.bind(null, panes) });

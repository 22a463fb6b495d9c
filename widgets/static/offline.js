// The workbench as a page of its own, with every answer packed into it.

import { Answers } from "./answers.js";
import { Bench } from "./bench.js";
import { workbench } from "./workbench.js";

/** @param {string} packed gzipped JSON in base 64 */
export async function open(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { outline, traits, known } = await new Response(stream).json();
  const root = workbench(new Bench(outline, traits, new Answers(undefined, known), () => {}));
  document.body.replaceChildren(root);
  root.focus();
}

// A learner's answer as text, with its undo history. It is kept in the browser, so it outlives kernel and page.

const SAME_EDIT_MS = 800; // keystrokes that follow each other this fast are undone together

export class Draft {
  /**
   * @param {string} exercise text that tells this exercise from all others
   * @param {string} blank the answer before any work is done
   */
  constructor(exercise, blank) {
    this.key = `memlab-draft-1:${exercise}`;
    this.blank = blank;
    this.text = localStorage.getItem(this.key) ?? blank;
    /** @type {string[]} */
    this.past = [];
    /** @type {string[]} */
    this.future = [];
    this.lastTyped = 0;
  }

  change(/** @type {string} */ text, isTyped = false) {
    if (text === this.text) return;
    if (!isTyped || Date.now() - this.lastTyped > SAME_EDIT_MS) this.past.push(this.text);
    this.future = [];
    this.keep(text);
    if (isTyped) this.lastTyped = Date.now();
  }

  undo() {
    this.move(this.past, this.future);
  }

  redo() {
    this.move(this.future, this.past);
  }

  move(/** @type {string[]} */ from, /** @type {string[]} */ to) {
    const text = from.pop();
    if (text === undefined) return;
    to.push(this.text);
    this.keep(text);
  }

  keep(/** @type {string} */ text) {
    this.text = text;
    this.lastTyped = 0;
    if (text === this.blank) localStorage.removeItem(this.key);
    else localStorage.setItem(this.key, text);
  }
}

// Places in the program's own source, and the ops of the IR that come from them.

/** @import { Conflicting, Place, Row } from "./types.js" */

const ROLES = ["① defines", "② would overwrite", "③ still reads"];

/** Where a location has no place, the line of the MLIR serves. @type {(op: {place?: Place | null, line?: number}) => Place | undefined} */
export const placeOf = ({ place, line }) => place ?? (line ? ["", line] : undefined);

/** @type {(a: Place | null | undefined, b: Place | null | undefined) => boolean} */
export const isSamePlace = (a, b) => Boolean(a && b && a[0] === b[0] && a[1] === b[1]);

/** The place of an op, or of the op that defines a value. @type {(id: number, rows: Row[]) => Place | undefined} */
export function placeOfId(id, rows) {
  const row = rows.find((each) => each.id === id || each.text.includes(id));
  return row && placeOf(row);
}

/** What each op does in a conflict, in words. @type {(conflict: Conflicting[] | undefined) => (Conflicting & {text: string, tone: string})[]} */
export const conflictRoles = (conflict = []) => conflict.map((op, i) => ({ ...op, text: `${ROLES[i]} ${op.tensor}`, tone: ["plain", "bad", "earlier"][i] }));

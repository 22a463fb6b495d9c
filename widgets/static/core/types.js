// The shapes of what Python sends.

/**
 * @typedef {object} Traits
 * @property {number} step
 * @property {number[]} selection ids of values, ops and blocks
 * @property {string} function
 * @property {string[]} panes
 * @property {Record<string, string> | null} inputs of the run that the timeline follows
 * @property {boolean} types whether the IR shows them all
 * @property {number} height
 *
 * @typedef {object} StageOutline
 * @property {string} name
 * @property {string} about
 * @property {number} decisions
 * @property {number} last its last step
 * @property {number} twin the first stage with the same program
 * @property {number} listed the first stage with the same listing
 *
 * @typedef {object} Outline
 * @property {string} name of the program
 * @property {string} label of the pipeline
 * @property {StageOutline[]} stages
 * @property {string} command that runs the same passes
 * @property {string} summary of a diagnosis
 * @property {string} refusal why the pipeline stopped
 * @property {[line: number, message: string][]} refused
 * @property {boolean} isLarge so that the kernel keeps one stage at a time, and nothing is drawn ahead
 * @property {number} [shared] how many stages of a compared pipeline are the main one's first
 * @property {boolean} tabs whether the user may choose panes
 *
 * @typedef {object} Row one line of IR
 * @property {(string | number)[]} text a number is the id of the value that the string before it spells
 * @property {number} id of the op, or of the block that the line labels
 * @property {number} [line] in the source; only on an op's first row
 * @property {string} [source] its scope and place in the program's own source
 * @property {Place | null} [place]
 * @property {string} [made] the pass and rule that made the op
 * @property {number} [span] how many further rows the op has
 * @property {boolean} [folded] at first
 * @property {string} [function] the name of the one that starts here
 * @property {"added" | "removed" | "changed" | "moved" | "left"} [change] "left" is the place that a moved op had
 * @property {number} [from] the line that a moved op had
 * @property {number} [decision] the one that made the change
 * @property {(string | number)[]} [was] the text before the change
 *
 * @typedef {object} Decision
 * @property {string} rule
 * @property {string} reason
 * @property {number[]} ops that it is about, the chief one last
 * @property {number[]} values that its sentence names
 * @property {number[]} buffers among those, each followed by what it is a view of
 * @property {string} function
 * @property {Conflicting[]} [conflict] the definition, the write and the read
 *
 * @typedef {[file: string, line: number]} Place the file "" is the MLIR itself
 * @typedef {{id: number, tensor: string, name: string, line: number, source?: string, place?: Place | null}} Conflicting
 * @typedef {{id?: number, line?: number, text: string, tone: string}} Note shown under an op
 * @typedef {Record<string, ((event: KeyboardEvent) => void) | false>} Keys what each key does
 * @typedef {{element: HTMLElement, update: () => void, prefetch?: (stage: number) => void, keys?: () => Keys}} Part
 * @typedef {Record<string, {label: string, about: string, make: (bench: import("./bench.js").Bench, name: string) => Part}>} Panes
 */

export {};

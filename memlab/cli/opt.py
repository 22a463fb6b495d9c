"""`memlab opt`: run passes and print MLIR."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter

from memlab.cli import DONE
from memlab.cli.inputs import chosen_tool, pass_flags
from memlab.cli.outputs import is_same_file, refuse_to_replace
from memlab.files import display_name, map_bytes, read_bytes, write_text
from memlab.passes.framework.steps import Step
from memlab.passes.pass_list import DEFAULT, MLIR_PIPELINE
from memlab.passes.registry import PASSES
from memlab.program import load

_PASS_MODULES = ("memlab.pipeline", "memlab.passes.deallocation.ownership", "memlab.frontend.printing")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="MLIR text or bytecode; - for standard input")
    parser.add_argument("-o", dest="output", metavar="OUT", default="-", help="where to write the result")
    parser.add_argument("--function", metavar="NAME", help="run memlab's passes on this function only")
    parser.add_argument("--upstream", action="store_true", help="run MLIR's own version of every pass")
    parser.add_argument("--no-passes", action="store_true", help="only read and print")
    parser.add_argument("--steps", action="store_true", help="print each decision to standard error")
    parser.add_argument("--mlir-print-debuginfo", action="store_true", help="print locations")
    parser.add_argument("--mlir-print-op-generic", action="store_true", help="print the generic form")
    summaries = {
        DEFAULT: "the default pipeline",
        MLIR_PIPELINE: "the pipeline with MLIR's defaults",
        **{name: info.summary for name, info in PASSES.items()},
    }
    parser.usage = "memlab opt FILE [--PASS[=OPTIONS]]... [-o OUT]"
    parser.formatter_class = RawDescriptionHelpFormatter
    parser.epilog = "passes (any other flag is a pass of the opt tool):\n" + "\n".join(
        f"  --{name:<37}{summary}" for name, summary in summaries.items()
    )
    parser.set_defaults(extra=[])


def run(args: Namespace) -> int:
    flags = pass_flags(args)
    refuse_to_replace(args.output, args, *([args.file] if _replaces_log(args) else []))
    has_passes = bool(flags) or not args.no_passes
    tool = chosen_tool(args, _PASS_MODULES if has_passes else ())
    is_in_place = is_same_file(args.file, "/dev/stdout" if args.output == "-" else args.output)
    data = read_bytes(args.file) if is_in_place else map_bytes(args.file)
    program = load(data, opt_tool=tool, contracts=args.contracts, name=display_name(args.file))
    steps: list[Step] = []
    if has_passes:
        from memlab.pipeline import transform

        program, steps = transform(program, flags, args.function, args.upstream, args.steps)
    text = program.pieces(locations=args.mlir_print_debuginfo, generic=args.mlir_print_op_generic)
    write_text(args.output, text)
    for step in steps:
        if args.steps or step.rule == "arena":
            place = f"{program.name}:{step.op.line}:{step.op.column}"
            print(f"{place}: remark: {step.reason} [{step.rule}]", file=sys.stderr)
    return DONE


def _replaces_log(args: Namespace) -> bool:
    """A program may be rewritten in place, but a log cannot be made again from the output."""
    if not is_same_file(args.file, args.output):
        return False
    from memlab.diagnose import is_log

    return is_log(args.output)

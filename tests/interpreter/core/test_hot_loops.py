"""A run whose hot loops become Python must be, in all that it records, the run that closures alone make."""

import math
from contextlib import ExitStack
from unittest.mock import patch

from memlab.interpreter.generated import source

# With these, a few thousand steps meet all that a long run does.
SMALL = {
    "core.machine.PATIENCE": 150,
    "ops.loops.PATIENCE": 150,
    "core.machine.WATCH_EVERY": 101,
    "ops.loops.WATCH_EVERY": 101,
    "core.nontermination.WATCH_EVERY": 101,
    "core.machine._LAST_STEPS": 500,
    "core.heap._DETAILED_EVENTS": 120,
    "ops.loops._GENERATED_TRIPS": 16,
    "generated.hot_loops._STEPS_TO_JUDGE": math.inf,
}


def history(program, hot_trips, *arguments, **options):
    with ExitStack() as stack:
        for name, value in {**SMALL, "core.machine.HOT_TRIPS": hot_trips}.items():
            stack.enter_context(patch(f"memlab.interpreter.{name}", value))
        run = program.run(*arguments, **options)
    return {
        "end": (run.verdict, run.reason, run.op, run.steps, run.output, repr(run.results), run.assumptions),
        "faults": [(str(f), f.step, f.count, f.path, f.chain, f.witness.to_json()) for f in run.faults],
        "events": [event._replace(allocation=event.allocation.number) for event in run.events],
        "buffers": [(b.op, b.born, b.last_use, b.ended, b.free_op, b.last_name) for b in run.buffers],
        "peaks": (run.peak_bytes, run.peak_step, run.peak_stack_bytes),
    }


def compare(program, *arguments, **options):
    """Gives the run's history, and the texts of the functions that were generated for it."""
    with patch.object(source, "_compiled", wraps=source._compiled) as compiled:
        generated = history(program, 2, *arguments, **options)
    assert generated == history(program, math.inf, *arguments, **options)
    return generated, [call.args[0] for call in compiled.call_args_list]

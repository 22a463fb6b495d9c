"""A reproducer and its explanation as Markdown that is ready to file."""

from __future__ import annotations

import re
import shlex
import textwrap

from memlab import __version__
from memlab.diagnose.common.finding import Finding
from memlab.diagnose.common.stages import ToolStage
from memlab.diagnose.common.tool_pipeline import ToolPipeline
from memlab.ir.copying import copy_module
from memlab.ir.names import name_values
from memlab.program import Program

SIGNATURE = "Reduced by memlab"
_PLAIN_MODULE = re.compile(r"(?P<above>(?:[#!].*\n)*)module \{\n(?P<body>(?: .*\n)+)\}\n(?P<below>(?s:.*))")


def reproducer_text(program: Program) -> str:
    """Without the `module` around it, which every tool supplies."""
    module = copy_module(program.module)
    name_values(module.root)
    text = Program(module, program.contracts, program.tool).text()
    found = _PLAIN_MODULE.fullmatch(text)
    if found is None or found["body"].lstrip().startswith("module"):
        return text
    return found["above"] + textwrap.dedent(found["body"]) + found["below"]


def bug_report(finding: Finding, text: str, pipeline: ToolPipeline | None) -> str:
    program = finding.trace[0].program
    tool, name = program.tool, program.name
    command = [tool.name, *tool.command[1:]]
    again = (
        ["memlab", "blame", name, f"--passes={shlex.join(pipeline.flags)}"]
        if pipeline
        else ["memlab", "check", name]
    )
    again += [] if tool.is_bundled else ["--opt-tool", shlex.join(command)]
    again += ["--contracts", "CONTRACTS.toml"] if program.contracts.declared else []
    commands = [shlex.join(again)]
    if pipeline:
        unregistered = any(
            not program.contracts.effects(op).declared and not op.attr("callee")
            for op in program.module.walk()
        )
        start = [*command, "--allow-unregistered-dialect"] if unregistered else command
        first, *rest = pipeline.commands(finding.stage)
        commands.insert(0, " | ".join(shlex.join([*start, *flags]) for flags in ([name, *first], *rest)))
    explanation = str(finding) if pipeline else str(finding.fault)
    sections = [
        f"# {_escaped(finding.summary.partition(': ')[0])}",
        f"## Reproducer\n\n{_escaped(name)}:\n\n{_fenced(text, 'mlir')}",
        "## Command line\n\n" + _fenced("\n".join(commands), "sh"),
        "## What goes wrong\n\n" + _fenced(explanation, "text"),
    ]
    after = finding.trace[finding.stage]
    failure = after.failure if isinstance(after, ToolStage) else None
    if pipeline and failure and not pipeline.fails_on(text, finding.stage, failure.kind):
        sections.append("This depends on the state of the tool's heap: only memlab's command showed it.")
    if pipeline and not failure:
        sections.append(f"## After {_escaped(after.name)}\n\n{_fenced(str(after.program), 'mlir')}")
    sections.append(
        f"## Version\n\n{_escaped(f'{tool.name}: {tool.version()}')}\n\n{SIGNATURE} {__version__}."
    )
    return "\n\n".join(sections) + "\n"


def _escaped(text: str) -> str:
    """A tracker would read `@main` as the name of a person."""
    return re.sub(
        r"@[\w$.\-]*\w|[\\`*<>\[\]]", lambda m: f"`{m[0]}`" if m[0][0] == "@" else "\\" + m[0], text
    )


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"

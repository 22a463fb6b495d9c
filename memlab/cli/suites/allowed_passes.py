"""Which passes and options of a RUN line may reach the opt tool: only those that are known to be harmless."""

from __future__ import annotations

import re

from memlab.diagnose.common.tool_pipeline import ToolPipeline
from memlab.errors import InputError
from memlab.frontend.tool import OptTool
from memlab.passes.pass_list import MLIR_PIPELINE, Pass, upstream_passes

PIPELINE = "pass-pipeline"
_PASS_SECTION = re.compile(r"^ {4}Passes:\n(.*?)(?=^ {2}-|\Z)", re.M | re.S)
_PIPELINES_TITLE = "\n    Pass Pipelines:\n"
_FLAG = re.compile(r"^ {2,6}--?([\w\-.]+)", re.M)
_PASS_OR_OPTION = re.compile(r"^ {6}( {2})?--?([\w\-.]+)(?:=<(.*?)>)?", re.M)
# How the help writes a switch, a number and a choice. Any other option takes text, which may name a file.
_HARMLESS_KINDS = ("", "int", "uint", "long", "ulong", "number", "value")
# MLIR's options whose text names a part of the program or a way to work on it.
_HARMLESS_TEXT = re.compile(
    r"analysis-heuristic|(allowed|filter)-dialects|dialect-filter|(dis|en)able-patterns|entry-point|exclude"
    r"|no-analysis-func-filter|debug-payload-root-tag|debug-bind-trailing-args|data-layout|chip|chipset"
    r"|client-api|(source|extra)-types|target-type|mapping-policy|loop-type|strictness|test-mode"
)
# With no quotes, and no spaces within braces, the tool cannot find other options in it than we do.
_PLAIN_OPTION = re.compile(r"([\w\-.]+)(=([\w.,:+\-]*|\{[\w.,:+\-]*\}))?")
# These write a file or start a program even with no option.
_OUTSIDE_PASS = re.compile(r"gpu-module-to-binary|snapshot-op-locations|iree-[a-z]+-(dump|serialize)-")
_REACHES_OUTSIDE = "may use other files or programs"
# With this op a transform script runs any pass with any options.
_SCRIPTED_PASS = "transform.apply_registered_pass"
_RUNS_SCRIPT = re.compile(r"transform-(dialect-)?interpreter")


class AllowedPasses:
    """The passes and pipelines that a tool's help lists, each with the kinds of its options."""

    def __init__(self, tool: OptTool) -> None:
        self._tool = tool
        text = tool.run(["--help-hidden"], "").output
        passes, _, pipelines = "".join(_PASS_SECTION.findall(text)).partition(_PIPELINES_TITLE)
        self._pipelines = _options_by_pass(pipelines)
        self._options = _options_by_pass(passes) | self._pipelines
        # memlab makes up for a tool that has only the parts of the deallocation pipeline.
        self._settings = set(_FLAG.findall(text)) - {*self._options, PIPELINE, MLIR_PIPELINE}

    def is_setting(self, flag: str) -> bool:
        """Whether the tool has this flag for something other than a pass."""
        return flag.lstrip("-").partition("=")[0] in self._settings

    def obstacle(self, flag: str, test: str) -> str:
        """Why a flag may not run on the test with this text, or "" if it may."""
        try:
            obstacles = (self._obstacle_to(one, test) for one in upstream_passes([flag]))
            return next(filter(None, obstacles), "")
        except InputError as error:
            return error.diagnostics[0].message

    def _obstacle_to(self, one: Pass, test: str) -> str:
        if one.name not in self._options:
            return f"{self._tool.name} has no pass --{one.name}"
        if _RUNS_SCRIPT.search(one.name) and _SCRIPTED_PASS in test:
            return f"{_SCRIPTED_PASS} {_REACHES_OUTSIDE}"
        for option in one.options.split():
            name = option.partition("=")[0]
            kind = self._options[one.name].get(name)
            if kind is None:
                return f"--{one.name} of {self._tool.name} has no option {name}"
            is_harmless = kind in _HARMLESS_KINDS or _HARMLESS_TEXT.fullmatch(name)
            if not (is_harmless and _PLAIN_OPTION.fullmatch(option)):
                return f"with its option {name}, --{one.name} {_REACHES_OUTSIDE}"
        inner = ToolPipeline([one.flag], self._tool).passes if one.name in self._pipelines else []
        is_outside = any(_OUTSIDE_PASS.match(each.name) for each in (one, *inner))
        return f"--{one.name} {_REACHES_OUTSIDE}" if is_outside else ""


def _options_by_pass(section: str) -> dict[str, dict[str, str]]:
    passes: dict[str, dict[str, str]] = {}
    options: dict[str, str] = {}
    for is_option, name, kind in _PASS_OR_OPTION.findall(section):
        if is_option:
            options[name] = kind
        else:
            options = passes[name] = {}
    return passes

"""Native runs of many generated programs, at a small part of the cost of `native.run` for each.

The programs share one executable, each call runs in a process of its own, and ASan writes no report.
A program may not declare external functions. A leak is any allocation that outlasts the call.
"""

from __future__ import annotations

import hashlib
import json
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harness import native

_DRIVER = r"""
#include <dlfcn.h>
#include <sanitizer/asan_interface.h>
#include <sys/wait.h>
#include <unistd.h>
static long outstanding;
static void on_malloc(const volatile void *p, size_t n) { outstanding++; }
static void on_free(const volatile void *p) { outstanding--; }
static void finish(const char *verdict) {
  fputs(verdict, stderr);
  fflush(stdout);
  _exit(0);
}
void __asan_on_error(void) { finish(__asan_get_report_description()); }
int main(void) {
  static char buffer[1 << 16], name[256];
  long p, q, n;
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
  while (scanf("%255s %ld %ld %ld", name, &p, &q, &n) == 4) {
    void (*entry)(_Bool, _Bool, long) = dlsym(RTLD_DEFAULT, name);
    if (!fork()) {
      alarm(20);
      outstanding = 0;
      entry(p, q, n);
      finish(outstanding ? "LEAK" : "CLEAN");
    }
    wait(0);
    write(1, "\f", 1);
    write(2, "\f", 1);
  }
}
"""
# Checks compile faster as calls than inline.
_FLAGS = ["-rdynamic", "-mllvm", "-asan-instrumentation-with-call-threshold=0"]
_VERDICTS = {
    **native.ASAN_VERDICTS,
    "double-free": "double-free",
    "bad-free": "invalid-free",
    "CLEAN": "safe",
    "LEAK": "leak",
}


class Call(NamedTuple):
    """A function that takes two `i1` and an `index`, or nothing."""

    entry: str = "main"
    p: int = 0
    q: int = 0
    n: int = 0

    def __str__(self) -> str:
        return " ".join(map(str, self))


class Job(NamedTuple):
    text: str
    calls: Sequence[Call] = (Call(),)


Outcomes = dict[Call, native.Outcome]


def run_all(jobs: Sequence[Job], cache: Path | None = None) -> list[Outcomes]:
    """The verdict and output of each call of each job. The folder `cache` keeps them for later sweeps."""
    if cache is None:
        return _run(jobs)
    cache.mkdir(parents=True, exist_ok=True)
    files = [cache / f"{_digest(job)}.json" for job in jobs]
    missing = {file: job for file, job in zip(files, jobs) if not file.exists()}
    for file, outcomes in zip(missing, _run(list(missing.values()))):
        file.write_text(json.dumps([(call, o.verdict, o.stdout, o.detail) for call, o in outcomes.items()]))
    return [
        {
            Call(*call): native.Outcome(verdict, stdout, detail=detail)
            for call, verdict, stdout, detail in json.loads(file.read_text())
        }
        for file in files
    ]


def _digest(job: Job) -> str:
    return hashlib.sha256(repr((job, native.LOWERING, native.ALLOCATOR, _DRIVER)).encode()).hexdigest()


def _renamed(text: str, number: int) -> str:
    """The contents of a module, with symbols and aliases that no other program has."""
    body = re.sub(r"^module \{\n(.*)\}\s*\Z", r"\1", text, flags=re.M | re.S)
    return re.sub(r"(@|#(?=(?:map|set)\d*\b))", rf"\1p{number}_", body)


def _run(jobs: Sequence[Job]) -> list[Outcomes]:
    if not jobs:
        return []
    source = "\n".join(_renamed(job.text, number) for number, job in enumerate(jobs))
    calls = "".join(f"p{number}_{call}\n" for number, job in enumerate(jobs) for call in job.calls)
    with tempfile.TemporaryDirectory() as folder:
        try:
            executable = native.build(source, Path(folder), _DRIVER, _FLAGS)
        except subprocess.CalledProcessError as error:
            if len(jobs) > 1:
                return _run(jobs[: len(jobs) // 2]) + _run(jobs[len(jobs) // 2 :])
            return [dict.fromkeys(jobs[0].calls, native.Outcome("not-lowered", detail=error.stderr[:400]))]
        options = {"ASAN_OPTIONS": "detect_leaks=0:symbolize=0:malloc_context_size=0"}
        done = subprocess.run(
            [executable], input=calls, capture_output=True, text=True, env=options, check=True
        )
    outcomes = map(_outcome, done.stdout.split("\f"), done.stderr.split("\f"))
    return [{call: next(outcomes) for call in job.calls} for job in jobs]


def _outcome(stdout: str, report: str) -> native.Outcome:
    verdict = next((verdict for text, verdict in _VERDICTS.items() if text in report), "crash")
    return native.Outcome(verdict, stdout, detail=report[:400])

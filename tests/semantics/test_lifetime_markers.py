"""`llvm.intr.lifetime.start` and `end`: proofs against runs on every input, and runs against ASan."""

import itertools
import random

import pytest
from support import require

import memlab
from harness import native

HEAD = """llvm.func @malloc(i64) -> P
llvm.func @free(P)
llvm.func @printI64(i64)
llvm.func @set(%p: P, %v: i64) {
  llvm.store %v, %p : i64, P
  llvm.return
}
llvm.func @f(%x: i1, %y: i1) {
%one = llvm.mlir.constant(1 : i64) : i64
%eight = llvm.mlir.constant(8 : i64) : i64
%s = llvm.alloca %eight x i64 : (i64) -> P
%second = llvm.getelementptr %s[1] : (P) -> P, i64
"""
OPS = {
    "start": "llvm.intr.lifetime.start %s : P",
    "end": "llvm.intr.lifetime.end %s : P",
    "write": "llvm.store %one, %s : i64, P",
    "write-view": "llvm.store %one, %second : i64, P",
    "call": "llvm.call @set(%s, %one) : (P, i64) -> ()",
    "print": "%vN = llvm.load %s : P -> i64\nllvm.call @printI64(%vN) : (i64) -> ()",
    "keep": "%vN = llvm.call @malloc(%eight) : (i64) -> P\nllvm.store %vN, %s : P, P",
    "free": "%vN = llvm.load %s : P -> P\nllvm.call @free(%vN) : (P) -> ()",
    "save": "%top = llvm.intr.stacksave : P",
    "restore": "llvm.intr.stackrestore %top : P",
    "if-x": "llvm.cond_br %x, ^bN, ^afterN\n^bN:",
    "if-y": "llvm.cond_br %y, ^bN, ^afterN\n^bN:",
    "loop": "llvm.br ^bN(%one : i64)\n^bN(%iN: i64):",
}
END_OF_IF = "llvm.br ^afterN\n^afterN:"
END_OF_LOOP = """%nextN = llvm.add %iN, %one : i64
%moreN = llvm.icmp "slt" %nextN, %eight : i64
llvm.cond_br %moreN, ^bN(%nextN : i64), ^afterN
^afterN:"""


def source(words):
    """A `;` closes the latest branch or loop."""
    lines, ends = [], []
    for number, word in enumerate(words.split()):
        lines.append(ends.pop() if word == ";" else OPS[word].replace("N", str(number)))
        if word in ("if-x", "if-y", "loop"):
            ends.append((END_OF_LOOP if word == "loop" else END_OF_IF).replace("N", str(number)))
    return "\n".join([HEAD, *lines, "llvm.return\n}"]).replace("P", "!llvm.ptr")


def with_main(words, x, y):
    flags = "".join(f"%{name} = llvm.mlir.constant({v} : i1) : i1\n" for name, v in (("x", x), ("y", y)))
    call = "llvm.call @f(%x, %y) : (i1, i1) -> ()"
    return f"{source(words)}\nllvm.func @main() {{\n{flags}{call}\nllvm.return\n}}"


def random_words(chance, names, depth=2):
    words = []
    for _ in range(chance.randint(1, 4)):
        if depth and chance.random() < 0.3:
            words += [chance.choice(["if-x", "if-y", "loop"]), random_words(chance, names, depth - 1), ";"]
        else:
            words.append(chance.choice(names))
    return " ".join(words)


def outcome(result):
    return result.faults[0].kind if result.faults else result.verdict


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("start write call write-view end", "safe"),
        ("write end end", "safe"),
        ("start end start write", "safe"),
        ("loop start write call end ;", "safe"),
        ("if-x start ; if-x write end ;", "safe"),
        ("start keep free end", "safe"),
        ("loop start keep free end ;", "safe"),
        ("save restore start write end", "safe"),
        ("start keep end", "leak"),
        ("write start", "use-after-free"),
        ("start end write-view", "use-after-free"),
        ("start if-x end ; call", "use-after-free"),
        ("start loop write end ;", "use-after-free"),
    ],
)
def test_the_verdict(words, expected):
    assert outcome(memlab.load(source(words)).check()) == expected


def test_a_start_leaves_the_contents_unset():
    assert (
        outcome(memlab.load(source("start write start print")).run("f", True, True)) == "uninitialized-read"
    )
    assert memlab.load(source("start keep start free")).check().verdict != "safe"


def test_a_marker_on_another_pointer_is_undecided():
    text = source("start").replace("start %s", "start %second")
    result = memlab.load(
        text.replace("llvm.getelementptr %s[1] : (!llvm.ptr) -> !llvm.ptr, i64", "llvm.mlir.zero : !llvm.ptr")
    ).check()
    assert "not the result of an llvm.alloca" in result.questions[0].reason


@pytest.mark.parametrize("seed", range(25))
def test_a_proof_agrees_with_the_runs_on_all_inputs(seed):
    chance = random.Random(seed)
    names = [
        "start",
        "start",
        "end",
        *chance.choice([["write", "write-view", "call"], ["keep free", "write"]]),
    ]
    program = memlab.load(source("start " + random_words(chance, names)))
    runs = {program.run("f", x, y).verdict for x, y in itertools.product((False, True), repeat=2)}
    assert program.check().verdict == ("safe" if runs == {"safe"} else "fault")


@pytest.mark.parametrize("words", ["loop start write end ;", "start if-x end ; call", "write-view start"])
def test_a_run_agrees_with_asan(words):
    require("mlir-opt-22", "clang-22")
    text = with_main(words, 1, 0)
    ran = native.run(text)
    assert ("use-after-scope" in ran.detail) == (outcome(memlab.load(text).run()) == "use-after-free")
    assert ran.verdict == "safe" or "use-after-scope" in ran.detail


def test_a_marker_is_no_access():
    assert not any("lifetime" in op.name for op in memlab.load(source("start write end")).check().trusted)


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        (f"{OPS['restore']}\nllvm.store %one, %d : i64, P", "use-after-free"),
        (
            "%v = llvm.mlir.constant(dense<1> : vector<4xi64>) : vector<4xi64>\n"
            "llvm.store %v, %d : vector<4xi64>, P",
            "out-of-bounds",
        ),
    ],
)
def test_a_bad_store_to_a_descriptor_counts_though_nothing_reads_it(rest, expected):
    slot = "%d = llvm.alloca %one x !llvm.struct<(ptr, ptr, i64)> : (i64) -> P"
    text = "\n".join([HEAD, OPS["save"], slot, rest, "llvm.return\n}"])
    assert outcome(memlab.load(text.replace("P", "!llvm.ptr")).check()) == expected

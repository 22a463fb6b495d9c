"""Exercises are marked by the engine, and cannot be won by changing the program."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import memlab
from memlab import Exercise
from memlab.course import catalogue

FREE_DATA = "memref.dealloc %data : memref<4xi32>"
GUARDED = f"scf.if %double {{ {FREE_DATA} }}"
FALSE = "%no = arith.constant false\n"
# memlab's own answer to these changes more than frees, or there is no answer.
NO_EXERCISE = {
    "dealloc_with_retain",
    "clone_hides_a_write",
    "cast_to_the_wrong_stride",
    "stored_for_the_caller",
}


def edited(exercise, *edits):
    text = exercise.text
    for old, new in zip(edits[::2], edits[1::2]):
        assert old in text
        text = text.replace(old, new, 1)
    return text


def before_return(exercise, lines):
    return edited(exercise, "  return", f"{lines}\n  return")


@pytest.fixture(scope="module")
def one_arm():
    return Exercise.frees(memlab.sample("scratch_in_one_arm"), "first")


def test_the_learner_gets_one_function_with_its_labels_and_no_comment():
    text = Exercise.frees(memlab.sample("copy_on_one_path"), "peek").text
    assert text.startswith("func.func @peek") and "^join(%data" in text
    assert "@main" not in text and "//" not in text


def test_what_a_function_uses_comes_with_it():
    assert "memref.global" in Exercise.frees(memlab.sample("four_origins"), "combine").text
    assert "private @scaled" in Exercise.frees(memlab.sample("dynamic_ownership"), "first").text


@pytest.mark.parametrize(
    ("lines", "kind", "witness"),
    [
        ("", "leak", "%double = true"),
        (FREE_DATA, "invalid-free", "%double = false"),
        (f"{GUARDED}\n{GUARDED}", "double-free", "%double = true"),
    ],
)
def test_wrong_frees_get_the_input_that_breaks_them(one_arm, lines, kind, witness):
    mark = one_arm.mark(before_return(one_arm, lines))
    assert mark.verdict == "wrong" and not mark and witness in mark.summary
    assert mark.fault.program.run(mark.fault.witness).faults[0].kind == kind


def test_a_name_that_is_out_of_scope_is_explained(one_arm):
    mark = one_arm.mark(before_return(one_arm, "memref.dealloc %twice : memref<4xi32>"))
    assert "outside the braces" in mark.summary and mark.diagnostics[0].line == 11


def test_an_early_free_is_a_use_after_free(one_arm):
    assert one_arm.mark(edited(one_arm, "%first =", f"{GUARDED}\n%first =")).fault.kind == "use-after-free"


def test_any_right_answer_gets_a_proof(one_arm):
    by_pointer = f"""
    %p = memref.extract_aligned_pointer_as_index %data : memref<4xi32> -> index
    %q = memref.extract_aligned_pointer_as_index %input : memref<4xi32> -> index
    %differ = arith.cmpi ne, %p, %q : index
    scf.if %differ {{ {FREE_DATA} }}"""
    retaining = "%yes = arith.constant true\n%kept = bufferization.dealloc (%data : memref<4xi32>) if (%yes) retain (%input : memref<4xi32>)"
    answers = [before_return(one_arm, lines) for lines in (GUARDED, by_pointer, retaining)]
    answers += [
        answers[0].replace("%twice", "%renamed"),
        memlab.load(answers[0]),
        answers[0].replace("\n", "\r\n"),
    ]
    answers += [one_arm.solution(), one_arm.program.apply(upstream=True).result]
    assert [one_arm.mark(answer).verdict for answer in answers] == ["correct"] * len(answers)


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        (("memref.alloc(", "memref.alloca("), "memref.alloca is not in the exercise"),
        (("memref.alloc()", "memref.alloc() {bufferization.manual_deallocation}"), "attributes"),
        (("scf.yield %twice", "memref.dealloc %twice : memref<4xi32>\nscf.yield %input"), "operands"),
        (("%data = scf.if %double", f"{FALSE}%data = scf.if %no"), "operands"),
        (("linalg.map", "// linalg.map"), "missing"),
        (("load %data", "load %input"), "operands"),
        (("constant 0", "constant 1"), "attributes"),
        (("%data =", f'{FALSE}cf.assert %no, "stop"\n%data ='), "cf.assert is not in the exercise"),
        (
            ("  return", "memref.dealloc %data {bufferization.manual_deallocation} : memref<4xi32>\nreturn"),
            "manual",
        ),
        (("func.func @", "func.func private @"), "signature"),
        (("%double: i1", "%double: i1, %owned: i1"), "signature"),
        (("  return", "cf.br ^spin\n^spin: cf.br ^spin\n^end: return"), "blocks"),
        (
            (
                "scf.yield %input",
                "%c = bufferization.clone %input : memref<4xi32> to memref<4xi32>\nscf.yield %c",
            ),
            "clone",
        ),
        (
            (
                "  return",
                "scf.if %double { memref.copy %data, %input : memref<4xi32> to memref<4xi32> }\nreturn",
            ),
            "memref.copy",
        ),
    ],
)
def test_an_answer_that_changes_the_program_is_rejected(one_arm, edits, message):
    mark = one_arm.mark(edited(one_arm, *edits))
    assert (mark.verdict, mark.summary) == ("rejected", "This changes more than the frees.")
    assert message in mark.diagnostics[0].message


def test_branches_and_trip_counts_must_stay():
    exits = Exercise.frees(memlab.sample("early_return"), "checked")
    assert exits.mark(edited(exits, "^compute, ^fail", "^compute, ^compute")).verdict == "rejected"
    loop = Exercise.frees(memlab.sample("replace_each_time"), "double")
    assert loop.mark(edited(loop, "to %steps", "to %c0")).verdict == "rejected"


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (None, "unanswered"),
        (..., "unanswered"),
        ("  ", "unanswered"),
        ("module {}", "rejected"),
        ("a.mlir", "rejected"),
        ("func.func @first(", "rejected"),
    ],
)
def test_a_missing_or_unreadable_answer_raises_nothing(one_arm, answer, verdict):
    assert one_arm.mark(answer).verdict == verdict


def test_a_clone_may_be_made_wherever_its_only_way_leads_to_the_return():
    exercise = Exercise.frees(memlab.sample("may_return_its_argument"), "scaled")
    clone = "%copy = bufferization.clone {} : memref<4xi32> to memref<4xi32>\n"
    assert exercise.mark(exercise.text).fault.kind == "abi-violation"
    assert exercise.mark(edited(exercise, "scf.yield %input", clone.format("%input") + "scf.yield %copy"))
    always = edited(exercise, "return %result", clone.format("%result") + "return %copy")
    assert exercise.mark(always).fault.kind == "leak"
    assert (
        exercise.mark(edited(exercise, "return %result", clone.format("%input") + "return %copy")).verdict
        == "rejected"
    )


@pytest.mark.parametrize(
    ("condition", "arms", "verdict"),
    [
        ("%double", ("keep", "%result"), "correct"),
        ("%double", ("keep", "%input"), "correct"),
        ("%single", ("%input", "keep"), "correct"),
        ("%single", ("keep", "%result"), "wrong"),
        ("%double", ("%input", "keep"), "rejected"),
    ],
)
def test_an_added_if_may_yield_the_result_or_a_clone_of_what_it_is_there(condition, arms, verdict):
    exercise = Exercise.frees(memlab.sample("may_return_its_argument"), "scaled")
    clone = "%copy = bufferization.clone {} : memref<4xi32> to memref<4xi32>\nscf.yield %copy"
    then, otherwise = ("scf.yield %result" if arm == "keep" else clone.format(arm) for arm in arms)
    choice = f"""%true = arith.constant true
    %single = arith.xori %double, %true : i1
    %out = scf.if {condition} -> memref<4xi32> {{ {then} : memref<4xi32> }} else {{ {otherwise} : memref<4xi32> }}
    return %out"""
    assert exercise.mark(edited(exercise, "return %result", choice)).verdict == verdict


def test_a_lean_exercise_runs_its_loops():
    exercise = Exercise.frees(memlab.sample("replace_each_time"), "double", lean=True)
    assert exercise.max_bytes == 32 and "at most 32 bytes alive at once when %steps = 2" in exercise.task


def test_a_lean_answer_is_measured_on_every_path():
    exercise = Exercise.frees(
        """func.func @f(%c: i1) {
          scf.if %c {
            %large = memref.alloc() : memref<64xi8>
          } else {
            %a = memref.alloc() : memref<8xi8>
            %b = memref.alloc() : memref<8xi8>
          }
          return
        }""",
        "f",
        lean=True,
    )
    frees = dict(exercise.ready_frees(exercise.function))
    late = edited(
        exercise,
        "} else",
        frees["%large"] + "} else",
        "}\n  return",
        f"{frees['%a']} {frees['%b']} }} return",
    )
    assert "16 bytes are alive at the peak when %c = false, and 8 are enough" in exercise.mark(late).summary


def test_a_clone_may_not_hide_a_write():
    exercise = Exercise.frees("""
    func.func @f(%c: i1, %a: memref<i32>, %x: i32) -> memref<i32> {
      %r = scf.if %c -> memref<i32> {
        %n = memref.alloc() : memref<i32>
        scf.yield %n : memref<i32>
      } else {
        scf.yield %a : memref<i32>
      }
      memref.store %x, %r[] : memref<i32>
      return %r : memref<i32>
    }""")
    answer = edited(
        exercise, "scf.yield %a", "%k = bufferization.clone %a : memref<i32> to memref<i32>\nscf.yield %k"
    )
    assert exercise.mark(answer).verdict == "rejected"


def test_frees_are_taken_out_or_left_to_mend():
    faulty = memlab.sample("double_free_with_no_trips")
    assert "dealloc" not in Exercise.frees(faulty).text and "scf.if" not in Exercise.frees(faulty).text
    mending = Exercise.frees(faulty, "iterate", mend=True)
    assert mending.mark(mending.text).fault.kind == "double-free"
    assert mending.mark(edited(mending, "memref.dealloc %seed", "//", "scf.if %mine {", "", "    }\n", ""))
    with pytest.raises(memlab.InputError, match="nothing to do"):
        Exercise.frees(memlab.sample("ping_pong").deallocate().result, mend=True)


def test_a_lean_exercise_also_limits_the_peak():
    exercise = Exercise.frees(memlab.sample("small_network"), "infer", lean=True)
    late = exercise.mark(
        before_return(exercise, "\n".join(free for _, free in exercise.ready_frees(exercise.function)[5:]))
    )
    assert (late.verdict, exercise.max_bytes, len(late.diagnostics)) == ("wrong", 768, 5)
    assert "1,280 bytes" in late.summary and exercise.mark(exercise.solution())


@pytest.mark.parametrize("name", [name for name, each in catalogue().items() if each.topic != "tensors"])
def test_every_sample_makes_an_exercise_or_says_why_not(name):
    if name in NO_EXERCISE:
        with pytest.raises(memlab.InputError, match=r"no exercise|nothing to do"):
            Exercise.frees(memlab.sample(name))
    else:
        exercise = Exercise.frees(memlab.sample(name))
        assert (exercise.mark(exercise.text).verdict, exercise.mark(exercise.solution()).verdict) == (
            "wrong",
            "correct",
        )


@settings(max_examples=10)
@given(st.sampled_from(["keep_the_best", "copy_on_one_path", "while_halving"]), st.data())
def test_no_line_of_a_right_answer_can_be_dropped(name, data):
    exercise = Exercise.frees(memlab.sample(name))
    lines = exercise.solution().splitlines()
    del lines[data.draw(st.integers(0, len(lines) - 1))]
    assert not exercise.mark("\n".join(lines))


def test_ownership_is_marked_at_any_point():
    ask = ["%shared in ^copy", "%mine", "%data in ^join", "%shared at 12"]
    quiz = Exercise.ownership(memlab.sample("copy_on_one_path"), "peek", ask=ask)
    assert quiz.solution() == ["borrowed", "owned", "it depends", "borrowed"]
    mark = quiz.mark(["Borrowed", "owned", "owned"])
    assert list(mark.to_frame().verdict) == ["correct", "correct", "wrong", "unanswered"]
    assert all(words in mark.remarks[2].reason for words in ("%mine", "%shared, which the caller lends"))
    assert not mark.remarks[3].reason
    assert [quiz.mark(a).verdict for a in (None, ["mine"], ["owned"] * 5)] == [
        "unanswered",
        "rejected",
        "rejected",
    ]


def test_the_finding_follows_the_program():
    text = str(memlab.sample("copy_on_one_path")).replace("memref.alloc()", "memref.alloca()")
    assert Exercise.ownership(text, "peek", ask=["%data"]).solution() == ["borrowed"]


def test_a_buffer_may_have_been_freed():
    ask = ["%a at 6", "%a at 7", "%chosen at 7", "%chosen at 8"]
    quiz = Exercise.ownership(memlab.sample("dealloc_with_retain"), "keep_one", ask=ask)
    assert quiz.solution() == ["owned", "it depends", "owned", "freed"]


def test_default_questions_cover_each_finding():
    assert set(Exercise.ownership(memlab.sample("three_way_switch")).solution()) == {
        "owned",
        "borrowed",
        "it depends",
    }
    assert set(Exercise.aliases(memlab.sample("select_has_two_origins")).solution()) == {
        "yes",
        "no",
        "unknown",
    }


def test_the_first_fault_of_a_trace():
    program = memlab.sample("packet_payload")
    quiz = Exercise.first_fault(program.apply(upstream=True))
    assert quiz.solution() == ["6 bufferization-lower-deallocations", "use-after-free"]
    with pytest.raises(memlab.InputError, match="no stage has a fault"):
        Exercise.first_fault(program.deallocate())


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        ("%nobody", "no buffer"),
        ("%data in ^nowhere", "no block"),
        ("%data at 99", "no op"),
        ("%data in ^copy", "no run"),
        ("data?", "write"),
    ],
)
def test_a_teacher_is_told_what_cannot_be_asked(ask, message):
    with pytest.raises(memlab.InputError, match=message):
        Exercise.ownership(memlab.sample("copy_on_one_path"), "peek", ask=[ask])


def test_unknown_ops_make_no_exercise():
    for make in (Exercise.frees, Exercise.ownership, Exercise.aliases):
        with pytest.raises(memlab.Refusal, match=r"npu\.alloc"):
            make(catalogue()["accelerator_ops"].path)

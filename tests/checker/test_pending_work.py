"""Frees and asynchronous work: proofs, replays and the frees that the passes add."""

import pytest
from support import CASES, require

import memlab
from benchmarks.checker.token_graphs import native_verdict, verdicts
from harness.schedules.token_graphs import generate
from memlab.errors import Refusal
from memlab.semantics import Contracts

PRELUDE = """%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%x = arith.constant 1.0 : f32
%a = memref.alloc() : T
"""
WORDS = {
    "USE": "memref.store %x, %a[%c0] : T",
    "FREE": "memref.dealloc %a : T",
    "AWAIT": "async.await %t : !async.token",
    "END": "async.yield }",
    "IN ": "depend(taskdependin -> %a : T) ",
    "OUT ": "depend(taskdependinout -> %a : T) ",
    "DONE": "omp.terminator }",
    "VALUE": "!async.value<T>",
    ": T": ": memref<4xf32>",
    "<T>": "<memref<4xf32>>",
    " T\n": " memref<4xf32>\n",
    "(T": "(memref<4xf32>",
}
TASK = "%t = async.execute { USE\nEND\n"
YIELDING = "%t, %v = async.execute -> VALUE { USE\nasync.yield %a : T }\n"
OMP_TASK = "omp.task { USE\nDONE\n"
NEST = "omp.loop_nest (%i) : index = (%c0) to (%n) step (%c1) {\n"
COPY = """%w = memref.alloca() : memref<4xf32, 3>
%t = nvgpu.device_async_copy %a[%c0], %w[%c0], 4 : T to memref<4xf32, 3>
%g = nvgpu.device_async_create_group %t
"""
DMA = "%b = memref.alloca() : T\n%tag = memref.alloca() : memref<1xi32>\n"
START = "affine.dma_start %a[0], %b[0], %tag[0], %c1 : T, memref<4xf32>, memref<1xi32>\n"
WAIT = "affine.dma_wait %tag[0], %c1 : memref<1xi32>\n"
SLOT = "%k = arith.constant 1 : i64\n%s = llvm.alloca %k x i64 : (i64) -> !llvm.ptr\n"
SLOT_TASK = "omp.task { llvm.store %k, %s : i64, !llvm.ptr\nDONE\n"
UNRANKED = "%u = memref.cast %a : T to memref<*xf32>\n"
OTHERS = """func.func private @unknown(!async.token)
func.func private @exit(index)
func.func private @release(%a: T) { FREE
return }
func.func private @through(%s: memref<memref<4xf32>>) { %a = memref.load %s[] : memref<memref<4xf32>>
memref.copy %a, %a : T to memref<4xf32>
return }
func.func private @finish(%g: !async.group) { async.await_all %g
return }
func.func private @spawn(%a: T, %g: !async.group) {
%c0 = arith.constant 0 : index
%x = arith.constant 1.0 : f32
%t = async.execute { USE
END
%r = async.add_to_group %t, %g : !async.token
return }
func.func private @taskwait() { omp.taskwait
return }
func.func private @dma_wait(%tag: memref<1xi32>, %c1: index) { affine.dma_wait %tag[0], %c1 : memref<1xi32>
return }
"""
CALLED_WAIT = "func.call @dma_wait(%tag, %c1) : (memref<1xi32>, index) -> ()\n"
ALIAS = START.replace("%tag", "%alias")
NEXT_GROUP = "%h = nvgpu.device_async_create_group %g\n"
SPAWN = "%g = async.create_group %c1 : !async.group\nfunc.call @spawn(%a, %g) : (T, !async.group) -> ()\n"
FINISH = "func.call @finish(%g) : (!async.group) -> ()\n"
RELEASE = "func.call @release(%a) : (T) -> ()\n"
TASKS = {
    "a task yields a descriptor": ("undecided", "%t, %v = async.execute -> !async.value<memref<*xf32>> { %u = memref.cast %a : T to memref<*xf32>\nasync.yield %u : memref<*xf32> }\nAWAIT\nFREE"),
    "awaited": ("safe", TASK + "AWAIT\nFREE"),
    "awaited on one path": ("fault", TASK + "scf.if %p { AWAIT }\nFREE"),
    "awaited where it is launched": ("safe", "scf.if %p { " + TASK + "AWAIT }\nFREE"),
    "freed by a later task": ("safe", TASK + "%u = async.execute [%t] { FREE\nEND"),
    "freed by a task that awaits": ("safe", TASK + "%u = async.execute { AWAIT\nFREE\nEND"),
    "freed by an unordered task": ("fault", TASK + "%u = async.execute { FREE\nEND"),
    "used after a task that frees": ("fault", "%t = async.execute { FREE\nEND\nUSE"),
    "only a task waits": ("fault", TASK + "%u = async.execute { AWAIT\nEND\nFREE"),
    "a task leaves a child running": ("fault", "%t = async.execute { %u = async.execute { USE\nEND\nEND\nAWAIT\nFREE"),
    "a task only takes a size": ("safe", "%t = async.execute { %d = memref.dim %a, %c0 : T\nEND\nFREE"),
    "a stack buffer ends": ("fault", "FREE\n%b = memref.alloca() : T\n%t = async.execute { memref.store %x, %b[%c0] : T\nEND"),
    "freed in a callee": ("fault", TASK + RELEASE + "AWAIT"),
    "freed in a callee after the wait": ("safe", TASK + "AWAIT\n" + RELEASE),
    "the program exits after the free": ("fault", TASK + "FREE\nfunc.call @exit(%c0) : (index) -> ()"),
    "a group passes through calls": ("safe", SPAWN + FINISH + "FREE"),
    "a group is awaited late": ("fault", SPAWN + "FREE\n" + FINISH),
    "a value covers its task": ("safe", YIELDING + "%b = async.await %v : VALUE\nmemref.dealloc %b : T"),
    "a value is the buffer that went in": ("fault", YIELDING + "%b = async.await %v : VALUE\nFREE\nmemref.dealloc %b : T"),
    "a task frees a value": ("safe", YIELDING + "%u = async.execute(%v as %b: VALUE) { memref.dealloc %b : T\nEND"),
    "a value leaks": ("fault", YIELDING + "%b = async.await %v : VALUE"),
    "a task's callee loads the buffer": ("fault", "%s = memref.alloca() : memref<memref<4xf32>>\nmemref.store %a, %s[] : memref<memref<4xf32>>\n%t = async.execute { func.call @through(%s) : (memref<memref<4xf32>>) -> ()\nEND\nFREE\nAWAIT"),
    "an external function may wait": ("undecided", TASK + "func.call @unknown(%t) : (!async.token) -> ()\nFREE"),
}  # fmt: skip
OTHER_DIALECTS = {
    "a parallel region ends its tasks": ("safe", f"omp.parallel {{ omp.single nowait {{ {OMP_TASK}DONE\nDONE\nFREE"),
    "a taskwait": ("safe", f"{OMP_TASK}omp.taskwait\nFREE"),
    "no taskwait": ("fault", f"{OMP_TASK}FREE\nomp.taskwait"),
    "a taskwait leaves grandchildren": ("fault", f"omp.task {{ {OMP_TASK}DONE\nomp.taskwait\nFREE"),
    "a taskgroup covers grandchildren": ("safe", f"omp.taskgroup {{ omp.task {{ {OMP_TASK}DONE\nDONE\nFREE"),
    "a taskgroup leaves earlier tasks": ("fault", f"{OMP_TASK}omp.taskgroup {{ DONE\nFREE"),
    "a taskloop ends its tasks": ("safe", f"omp.taskloop {{ {NEST}{OMP_TASK}omp.yield }} }}\nFREE"),
    "a taskloop has no group": ("undecided", f"omp.taskloop nogroup {{ {NEST}USE\nomp.yield }} }}\nFREE"),
    "a taskloop's tasks wait": ("fault", f"{OMP_TASK}omp.taskloop {{ {NEST}omp.taskwait\nomp.yield }} }}\nFREE"),
    "a task writes atomically": ("fault", "omp.task { omp.atomic.write %a = %x : memref<4xf32>, f32\nDONE\nFREE"),
    "a pointer is written atomically": ("undecided", "FREE\n%k = arith.constant 1 : i64\n%s = llvm.alloca %k x i64 : (i64) -> !llvm.ptr\nomp.atomic.write %s = %s : !llvm.ptr, !llvm.ptr"),
    "a cancel skips a free": ("undecided", "FREE\nomp.parallel { %b = memref.alloc() : T\nomp.cancel cancellation_construct_type(parallel)\nmemref.dealloc %b : T\nDONE"),
    "a task outlives a lifetime marker": ("fault", f"FREE\n{SLOT}llvm.intr.lifetime.start %s : !llvm.ptr\n{SLOT_TASK}llvm.intr.lifetime.end %s : !llvm.ptr\nomp.taskwait"),
    "a task outlives a restored stack": ("fault", f"FREE\n%top = llvm.intr.stacksave : !llvm.ptr\n{SLOT}{SLOT_TASK}llvm.intr.stackrestore %top : !llvm.ptr\nomp.taskwait"),
    "a task outlives a tensor": ("fault", "FREE\n%d = bufferization.alloc_tensor() : tensor<f32>\nomp.task { %e = tensor.extract %d[] : tensor<f32>\nDONE\nbufferization.dealloc_tensor %d : tensor<f32>\nomp.taskwait"),
    "a task outlives a descriptor": ("undecided", f"{UNRANKED}omp.task {{ %r = memref.rank %u : memref<*xf32>\nDONE\nFREE"),
    "a task ends before a descriptor": ("safe", f"{UNRANKED}omp.task {{ %r = memref.rank %u : memref<*xf32>\nDONE\nomp.taskwait\nFREE"),
    "freed memory is registered": ("undecided", f"{UNRANKED}FREE\ngpu.host_register %u : memref<*xf32>"),
    "a wait may come before its transfer": ("undecided", f"{DMA}%t = async.execute {{ {START}END\n{WAIT}AWAIT\nFREE"),
    "a wait comes after a task's transfer": ("safe", f"{DMA}%t = async.execute {{ {START}END\nAWAIT\n{WAIT}FREE"),
    "tasks in a loop outlive a tensor's buffer": ("undecided", "%d = bufferization.to_tensor %a : T to tensor<4xf32>\nscf.for %i = %c0 to %n step %c1 { omp.task { %e = tensor.extract %d[%c0] : tensor<4xf32>\nDONE }\nFREE\nomp.taskwait"),
    "a wait is on another tag": ("fault", f"{DMA}%alias = memref.alloca() : memref<1xi32>\n{ALIAS}{WAIT}FREE"),
    "each thread frees": ("undecided", "omp.parallel { FREE\nDONE"),
    "a copy is awaited": ("safe", COPY + "nvgpu.device_async_wait %g\nFREE"),
    "a copy is awaited late": ("fault", COPY + "FREE\nnvgpu.device_async_wait %g"),
    "a wait leaves a group under way": ("fault", COPY + "nvgpu.device_async_wait %g {numGroups = 1 : i32}\nFREE"),
    "a wait leaves only a later group": ("safe", COPY + NEXT_GROUP + "nvgpu.device_async_wait %g {numGroups = 1 : i32}\nFREE"),
    "a copy is in no group": ("undecided", COPY.rpartition("%g =")[0] + "nvgpu.device_async_wait %t\nFREE"),
    "a writer frees after a reader": ("safe", "omp.parallel { omp.single { omp.task IN { USE\nDONE\nomp.task OUT { FREE\nDONE\nDONE\nDONE"),
    "a reader frees beside a reader": ("fault", "omp.task IN { USE\nDONE\nomp.task IN { FREE\nDONE"),
    "a task is deferred on one path": ("fault", "omp.task if(%p) { USE\nDONE\nFREE"),
    "a task is awaited if deferred": ("safe", "omp.task if(%p) untied { USE\nDONE\nscf.if %p { omp.taskwait }\nFREE"),
    "a callee waits for tasks": ("safe", f"{OMP_TASK}func.call @taskwait() : () -> ()\nFREE"),
    "another thread waits for tasks": ("fault", f"{OMP_TASK}%t = async.execute {{ omp.taskwait\nEND\nAWAIT\nFREE"),
    "a thread's stack ends before its barrier": ("fault", "FREE\nomp.parallel { %b = memref.alloca() : T\nomp.task { memref.store %x, %b[%c0] : T\nDONE\nDONE"),
    "a callee waits for a transfer": ("safe", DMA + START + CALLED_WAIT + "FREE"),
    "a callee waits for one of two transfers": ("undecided", DMA + START * 2 + CALLED_WAIT + "FREE\n" + CALLED_WAIT),
    "a tag has a view": ("undecided", f"{DMA}%alias = memref.cast %tag : memref<1xi32> to memref<1xi32>\n{START}{ALIAS.replace('%a[', '%b[')}{WAIT}FREE\n{WAIT}"),
    "a wait is on another element of the tag": ("undecided", (DMA + START + WAIT.replace("[0]", "[1]")).replace("1xi32", "2xi32") + "FREE"),
    "a tag is selected": ("undecided", f"{DMA}%alias = arith.select %p, %tag, %tag : memref<1xi32>\n{START}{ALIAS.replace('%a[', '%b[')}{WAIT}FREE\n{WAIT}"),
    "each wait is for the trip before": ("undecided", f"{DMA}affine.for %i = 0 to 2 {{ {START}%c = arith.cmpi sgt, %i, %c0 : index\nscf.if %c {{ {WAIT} }} }}\nFREE\n{WAIT}"),
    "a transfer is awaited": ("safe", DMA + START + WAIT + "FREE"),
    "a transfer is awaited late": ("fault", DMA + START + "FREE\n" + WAIT),
    "transfers overlap in a loop": ("safe", f"{DMA}{START}scf.for %i = %c0 to %n step %c1 {{ {START}{WAIT} }}\n{WAIT}FREE"),
    "one wait for many transfers": ("undecided", f"{DMA}scf.for %i = %c0 to %n step %c1 {{ {START} }}\n{WAIT}FREE"),
}  # fmt: skip


def load(source, **options):
    require("mlir-opt-22")
    return memlab.load(source, opt_tool="mlir-opt-22", **options)


def function(body, before="", **options):
    used = [
        f"func.func{part}" for part in OTHERS.split("func.func")[1:] if part.split()[1].split("(")[0] in body
    ]
    text = f"{before}{''.join(used)}func.func @f(%p: i1, %n: index) {{\n{PRELUDE}{body}\nreturn }}"
    for word, meaning in WORDS.items():
        text = text.replace(word, meaning)
    return load(text, **options)


def lines_of(program):
    return [line.strip() for line in str(program).splitlines()]


@pytest.mark.parametrize("name", [*TASKS, *OTHER_DIALECTS])
def test_verdict(name):
    verdict, body = (TASKS | OTHER_DIALECTS)[name]
    assert function(body).check().verdict == verdict


@pytest.mark.parametrize("name", TASKS)
def test_coroutines_keep_the_verdict_of_their_tasks(name):
    verdict, body = TASKS[name]
    lowered = function(body).apply("--async-to-async-runtime")[-1].program
    assert lowered.check().verdict == verdict


@pytest.mark.parametrize("seed", range(16))
def test_verdicts_agree_with_an_enumeration_of_schedules(seed):
    require("mlir-opt-22")
    expected, verdict = verdicts(seed, "runtime" if seed > 11 else "")
    assert verdict == expected


@pytest.mark.parametrize(
    ("form", "seed"), [*(("implicit", n) for n in range(15)), ("functions", 6), ("functions", 7)]
)
def test_other_forms_agree_with_an_enumeration_of_schedules(form, seed):
    require("mlir-opt-22")
    expected, verdict = verdicts(seed, form)
    assert verdict == expected


@pytest.mark.parametrize(
    ("callee", "caller", "verdict"),
    [
        ("AWAIT\nCOPY", "async.await %u : !async.token\nFREE", "safe"),
        ("AWAIT\nCOPY", "FREE", "fault"),
        ("COPY\nAWAIT", "FREE", "undecided"),
        ("AWAIT\ncf.br ^last\n^last:\nFREE", "", "safe"),
    ],
)
def test_an_async_function_goes_on_after_its_first_await(callee, caller, verdict):
    body = callee.replace("COPY", "memref.copy %a, %a : T to memref<4xf32>")
    before = f"async.func private @g(%a: T, %t: !async.token) -> !async.token {{ {body}\nreturn }}\n"
    call = "%t = async.execute { END\n%u = async.call @g(%a, %t) : (T, !async.token) -> !async.token\n"
    assert function(call + caller, before).check().verdict == verdict


FIRSTPRIVATE = """omp.private {type = firstprivate} @p : !llvm.ptr copy {
^bb0(%from: !llvm.ptr, %to: !llvm.ptr):
  %v = llvm.load %from : !llvm.ptr -> !llvm.ptr
  llvm.store %v, %to : !llvm.ptr, !llvm.ptr
  omp.yield(%to : !llvm.ptr) }
llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
"""


@pytest.mark.parametrize(("freed", "verdict"), [("%slot", "safe"), ("%data", "fault")])
def test_a_task_has_its_own_copy_of_a_firstprivate_pointer(freed, verdict):
    other = {"%slot": "%data", "%data": "%slot"}[freed]
    body = f"""FREE
    %size = llvm.mlir.constant(8 : i64) : i64
    %data = llvm.call @malloc(%size) : (i64) -> !llvm.ptr
    %slot = llvm.call @malloc(%size) : (i64) -> !llvm.ptr
    llvm.store %data, %slot : !llvm.ptr, !llvm.ptr
    omp.task private(@p %slot -> %own : !llvm.ptr) {{
      %loaded = llvm.load %own : !llvm.ptr -> !llvm.ptr
      llvm.store %size, %loaded : i64, !llvm.ptr
    DONE
    llvm.call @free({freed}) : (!llvm.ptr) -> ()
    omp.taskwait
    llvm.call @free({other}) : (!llvm.ptr) -> ()"""
    assert function(body, FIRSTPRIVATE).check().verdict == verdict


NEW_VALUE = "%t, %v = async.execute -> VALUE { %b = memref.alloc() : T\nasync.yield %b : T }\n"
READ_VALUE = "%r = async.await %v : VALUE\nmemref.copy %r, %a : T to memref<4xf32>\n"
PASS_ON = "%u, %z = async.execute(%v as %b: VALUE) -> VALUE { async.yield %b : T }\n"


@pytest.mark.parametrize(
    "body",
    [
        NEW_VALUE + READ_VALUE,
        NEW_VALUE + PASS_ON,
        YIELDING + PASS_ON,
        f"scf.for %i = %c0 to %n step %c1 {{ {NEW_VALUE}AWAIT }}",
    ],
)
def test_a_buffer_that_a_task_yields_is_freed(body):
    assert load(str(function(body).deallocate().result)).check().verdict == "safe"


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("async/async_dealloc_wait", set()),
        ("async/buffer_in_async_value", set()),
        ("async/free_before_await", {"use-after-free"}),
        ("async/free_before_wait", {"use-after-free"}),
        ("async/launch_on_stream", {"leak"}),
        ("trust/wait_that_does_not_block", {"use-after-free"}),
    ],
)
def test_cases(name, kinds):
    result = load(CASES / f"{name}.mlir").check()
    assert not result.questions and {fault.kind for fault in result.faults} == kinds
    assert any("race on the contents" in text for text in result.assumptions)


def test_the_report_names_the_start_the_free_and_the_wait():
    fault = load(CASES / "async/free_before_await.mlir").check().faults[0]
    assert [(note.line, note.message) for note in fault.diagnostics()[1:4]] == [
        (6, "the task starts here"),
        (10, "freed here as %a"),
        (11, "the first wait that covers it is here"),
    ]


def test_a_witness_holds_the_schedule():
    program = load(CASES / "async/free_before_await.mlir")
    witness = memlab.Witness.from_json(program.check().faults[0].witness.to_json())
    assert witness.schedule == ["main/async.execute#0"] and witness.to_json()["version"] == 2
    assert program.run(witness).verdict == "fault"
    assert program.run(witness._replace(schedule=[])).verdict == "safe"
    assert program.run(memlab.Witness.from_json({"version": 1, "entry": "main"})).verdict == "fault"


@pytest.mark.parametrize(("seed", "verdict"), [(2, "safe"), (3, "use-after-free")])
def test_a_native_run_with_a_delay_agrees(seed, verdict):
    require("mlir-opt-22", "mlir-translate-22", "clang-22", "llvm-config-22")
    assert native_verdict(seed) == (verdict, verdict)


OLD_CONTRACT = '[ops]\n"async.execute" = { reads = "all", writes = "all", regions = "body" }'


@pytest.mark.parametrize(
    ("name", "wait", "contracts"),
    [("async_early_free", "await", ""), ("async_early_free", "await", OLD_CONTRACT), ("launch_on_stream", "call", "")],
)  # fmt: skip
def test_the_free_comes_after_the_wait(name, wait, contracts):
    program = load(CASES / f"async/{name}.mlir", contracts=Contracts.from_toml(contracts))
    freed = program.deallocate(reuse=True)[-1].program
    lines = lines_of(freed)
    assert wait in lines[lines.index(next(line for line in lines if "dealloc" in line)) - 1]
    assert freed.check().verdict == "safe"


def test_a_task_frees_what_is_pending_at_a_return():
    freed = load(CASES / "passes/async_execute.mlir").deallocate()[-1].program
    assert "%freed = async.execute [%t] {" in lines_of(freed) and freed.check().verdict == "safe"


@pytest.mark.parametrize("seed", [4, 14, 20, 38])
def test_generated_programs_get_their_frees_back(seed):
    freed = load(generate(seed).without_frees().text()).deallocate().result
    assert load(str(freed)).check().verdict == "safe"


PENDING_ON_A_GPU = """func.func @f(%s: !gpu.async.token, %x: f32, %n: index) -> !gpu.async.token {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%last = %s) -> !gpu.async.token {
    %d = DIALECT.alloc() : memref<4xf32>
    %t = gpu.memset async [%last] %d, %x : memref<4xf32>, f32
    scf.yield %t : !gpu.async.token
  }
  return %r : !gpu.async.token
}"""


def test_device_memory_is_freed_asynchronously():
    freed = load(PENDING_ON_A_GPU.replace("DIALECT", "gpu")).deallocate()[-1].program
    assert "%freed = gpu.dealloc async [%t] %d : memref<4xf32>" in lines_of(freed)
    assert "scf.yield %freed : !gpu.async.token" in lines_of(freed) and freed.check().verdict == "safe"


LOOP = "scf.for %i = %c0 to %n step %c1"
NEW_USE = "%b = memref.alloc() : T\nTASK { memref.store %x, %b[%c0] : T\n"
CARRYING = f"{TASK}AWAIT\n%r:2 = {LOOP} iter_args(%old = %a, %last = %t) -> (T, !async.token) {{\n"
CARRYING += NEW_USE.replace("TASK", "%u = async.execute") + "END\n"
CARRIED = "scf.yield %b, %u : T, !async.token }\nasync.await %r#1 : !async.token"


@pytest.mark.parametrize(
    "body",
    [
        f"{LOOP} {{ {NEW_USE.replace('TASK', 'omp.task')}DONE }}\nomp.taskwait",
        f"{CARRYING}async.await %last : !async.token\n{CARRIED}",
    ],
    ids=["an OpenMP task frees", "a token is carried with its buffer"],
)
def test_a_buffer_of_each_trip_is_freed(body):
    assert load(str(function(body).deallocate().result)).check().verdict == "safe"


def test_a_task_that_frees_joins_the_group_of_the_one_before():
    spawn = (
        NEW_USE.replace("TASK", "%t = async.execute") + "END\n%k = async.add_to_group %t, %g : !async.token"
    )
    body = f"%g = async.create_group %n : !async.group\n{LOOP} {{ {spawn} }}\nasync.await_all %g"
    joins = [line for line in lines_of(function(body).deallocate().result) if "add_to_group" in line]
    assert joins == ["%k = async.add_to_group %freed, %g : !async.token"]


def test_the_witness_of_a_late_wait_for_a_transfer_replays():
    program = function(OTHER_DIALECTS["a transfer is awaited late"][1])
    assert program.run(program.check().faults[0].witness).verdict == "fault"


def test_host_memory_with_no_covering_wait_is_refused():
    with pytest.raises(Refusal, match="no place to free it"):
        load(PENDING_ON_A_GPU.replace("DIALECT", "memref")).deallocate()


@pytest.mark.parametrize("name", ["a value leaks", "a group passes through calls", "only a task waits"])
def test_passes_give_a_safe_program_or_refuse(name):
    try:
        freed = function(TASKS[name][1].replace("FREE", "")).deallocate()[-1].program
    except Refusal as refusal:
        assert "async" in str(refusal)
    else:
        assert freed.check().verdict == "safe"


@pytest.mark.parametrize(
    ("start", "wait"), [(SPAWN, FINISH), (OMP_TASK, "omp.taskwait")], ids=["callee", "task"]
)
def test_a_buffer_is_not_reused_while_work_on_it_is_pending(start, wait):
    other = "%b = memref.alloc() : T\nmemref.store %x, %b[%c0] : T\n"
    freed = function(start + other + wait).deallocate(reuse=True)[-1].program
    assert str(freed).count("memref.alloc") == 2 and freed.check().verdict == "safe"


FACTS = """version = 2
[ops]
"npu.copy" = { reads = 0, signals = 0 }
"npu.then" = { after = "all", signals = 0 }
"npu.wait" = { awaits = "all" }
"npu.forget" = {}
"npu.stream" = {}
"npu.run" = { reads = 0, stream = 1 }
"""
HANDLES = '[ops]\n"npu.copy" = { reads = 0, handles = 0 }\n"npu.wait" = {}'
EVENT = '%t = "npu.copy"(%a) : (T) -> !npu.token\n'
STREAMS = '%s = "npu.stream"() : () -> !npu.queue\n%o = "npu.stream"() : () -> !npu.queue\n'
RUN = STREAMS + '"npu.run"(%a, %s) : (T, !npu.queue) -> ()\n'


@pytest.mark.parametrize(
    ("contracts", "body", "verdict"),
    [
        (FACTS, EVENT + '%u = "npu.then"(%t) : (!npu.token) -> !npu.token\n"npu.wait"(%u) : (!npu.token) -> ()\nFREE', "safe"),
        (FACTS, EVENT + '"npu.forget"(%t) : (!npu.token) -> ()\nFREE', "fault"),
        (FACTS.replace('awaits = "all"', "awaits = 0"), RUN + '"npu.wait"(%s) : (!npu.queue) -> ()\nFREE', "safe"),
        (FACTS.replace('awaits = "all"', "awaits = 0"), RUN + '"npu.wait"(%o) : (!npu.queue) -> ()\nFREE', "fault"),
        (HANDLES, EVENT + '"npu.wait"(%t) : (!npu.token) -> ()\nFREE', "safe"),
        (HANDLES, EVENT + 'FREE\n"npu.wait"(%t) : (!npu.token) -> ()', "fault"),
    ],
)  # fmt: skip
def test_declared_ops(contracts, body, verdict):
    assert function(body, contracts=Contracts.from_toml(contracts)).check().verdict == verdict


@pytest.mark.parametrize("passes", [(), ("--async-to-async-runtime",)])
def test_an_address_that_a_task_yields_is_followed(passes):
    program = function("""%t, %v = async.execute -> !async.value<index> {
        %start = memref.extract_aligned_pointer_as_index %a : T -> index
        %moved = arith.addi %start, %c1 : index
        async.yield %moved : index }
        %address = async.await %v : !async.value<index>
        FREE
        %bits = arith.index_cast %address : index to i64
        %pointer = llvm.inttoptr %bits : i64 to !llvm.ptr
        llvm.store %x, %pointer : f32, !llvm.ptr""")
    program = program.apply(*passes)[-1].program if passes else program
    assert program.check(lifetimes_only=True).verdict != "safe"


def test_a_program_without_threads_runs_its_single():
    text = """func.func @main() {
      %a = memref.alloc() : memref<f32>
      omp.single { memref.dealloc %a : memref<f32>
        omp.terminator }
      return
    }"""
    assert load(text).check().verdict == "safe"


def test_a_wait_on_a_cast_of_a_stream_is_no_fault():
    text = """func.func @f(%s: !rt.stream) {
      %a = memref.alloc() : memref<f32>
      %same = builtin.unrealized_conversion_cast %s : !rt.stream to !rt.queue
      "rt.run"(%s, %a) : (!rt.stream, memref<f32>) -> ()
      "rt.wait"(%same) : (!rt.queue) -> ()
      memref.dealloc %a : memref<f32>
      return
    }"""
    contracts = {"rt.run": memlab.Contract(reads=1, stream=0), "rt.wait": memlab.Contract(awaits=0)}
    assert memlab.load(text, contracts=contracts).check().verdict == "undecided"

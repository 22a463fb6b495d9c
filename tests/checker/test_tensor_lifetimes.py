"""A `dealloc_tensor` is proved sound only if it is so however the program is bufferized."""

import pytest

import memlab

T = "tensor<4xf32>"
NEW = f"%t = bufferization.alloc_tensor() : {T}\n%u = linalg.fill ins(%x : f32) outs(%t : {T}) -> {T}\n"


def free(name):
    return f"bufferization.dealloc_tensor %{name} : {T}\n"


def show(name):
    return f"%of_{name} = tensor.extract %{name}[%c1] : {T}\nvector.print %of_{name} : f32\n"


def loop(body):
    return f"scf.for %i = %c1 to %n step %c1 {{\n{body}}}\n"


CARRIED = f"""%v = scf.for %i = %c1 to %n step %c1 iter_args(%a = %u) -> {T} {{
  %b = tensor.insert %x into %a[%c1] : {T}
  scf.yield %b : {T}
}}
"""
COPY = f"%v = bufferization.alloc_tensor() copy(%u) : {T}\n"
SOUND = {
    "plain": NEW + show("u") + free("t"),
    "by a later name": NEW + show("u") + free("u"),
    "carried by a loop": NEW + CARRIED + show("v") + free("v"),
    "in each iteration": loop(NEW + show("u") + free("t")),
    "in both branches": NEW + f"scf.if %flag {{\n{free('t')}}} else {{\n{show('u')}{free('t')}}}\n",
    "before its copy": NEW + COPY + free("t") + show("v") + free("v"),
}
UNDECIDED = {
    "a later name is used": NEW + free("t") + show("u"),
    "under two names": NEW + free("t") + free("u"),
    "what a loop gave is used": NEW + CARRIED + free("t") + show("v"),
    "an argument": free("given"),
    "perhaps an argument": NEW + f"%v = arith.select %flag, %u, %given : {T}\n" + free("v"),
    "its buffer is taken": NEW + f"%m = bufferization.to_buffer %u : {T} to memref<4xf32>\n" + free("t"),
    "a later block uses it": NEW + free("t") + "cf.br ^next\n^next:\n" + show("u"),
}
FAULTY = {
    "use-after-free": NEW + f"scf.if %flag {{\n{free('t')}}}\n" + show("t"),
    "double-free": NEW + "affine.for %i = 0 to 2 {\n" + free("t") + "}\n",
}


def program(body):
    head = f"func.func @f(%x: f32, %n: index, %flag: i1, %given: {T}) {{\n%c1 = arith.constant 1 : index\n"
    return memlab.load(f"{head}{body}return\n}}")


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_free_is_proved_and_is_safe_once_bufferized(name):
    sound = program(SOUND[name])
    assert sound.check().verdict == sound.run("f", 1.0, 3, True, None).verdict == "safe"
    on_buffers = sound.apply("upstream:one-shot-bufferize=bufferize-function-boundaries").result
    assert not on_buffers.check(leaks_pending=True).faults


@pytest.mark.parametrize("name", UNDECIDED)
def test_a_free_that_depends_on_bufferization_is_undecided(name):
    result = program(UNDECIDED[name]).check()
    assert result.verdict == "undecided" and result.questions[0].op.name == "bufferization.dealloc_tensor"


@pytest.mark.parametrize("kind", FAULTY)
def test_a_fault_is_replayed(kind):
    assert [fault.kind for fault in program(FAULTY[kind]).check().faults] == [kind]


@pytest.mark.parametrize(("made", "name"), [(NEW, "u"), (NEW + CARRIED, "v")])
def test_a_tensor_that_was_written_is_used_after_its_free(made, name):
    faulty = program(made + free(name) + show(name))
    assert [fault.kind for fault in faulty.check().faults] == ["use-after-free"]
    on_buffers = faulty.apply("upstream:one-shot-bufferize=bufferize-function-boundaries").result
    assert on_buffers.check(leaks_pending=True).faults[0].kind == "use-after-free"


@pytest.mark.parametrize(("row", "bounds"), [("3", "proved"), ("4", "fault"), ("-1", "fault")])
@pytest.mark.parametrize(
    "op",
    [
        f"tensor.gather %given[%at] gather_dims([0]) : ({T}, tensor<1x1xi32>) -> tensor<1xf32>",
        f"tensor.scatter %one into %given[%at] scatter_dims([0]) unique : (tensor<1xf32>, {T}, tensor<1x1xi32>) -> {T}",
    ],
)
def test_gathers_and_scatters_have_bounds(op, row, bounds):
    start = (
        f"%at = arith.constant dense<[[{row}]]> : tensor<1x1xi32>\n%one = tensor.splat %x : tensor<1xf32>\n"
    )
    assert program(f"{start}%r = {op}\n").check().bounds == bounds

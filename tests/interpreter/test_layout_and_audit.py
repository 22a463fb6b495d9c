"""Layout validation, and the audit of contracts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_functions import ALLOC, FREE, function
from support import CASES

import memlab
from memlab import Contract, Witness, check_layout, infer_layout
from memlab.interpreter import dispatch
from memlab.interpreter.numeric.layout import LayoutError
from memlab.interpreter.ops.vector_access import BUILDERS as VECTOR_ACCESSES
from memlab.semantics.dialects import BUILTIN, DEFINITIONS

GRID = np.zeros((4, 6), np.float32)


@pytest.mark.parametrize(
    ("array", "type_", "problem"),
    [
        (GRID, "memref<4x?xf32>", None),
        (GRID[1:], "memref<?x6xf32>", None),
        (GRID.T, "memref<6x4xf32, strided<[1, 6]>>", None),
        (GRID[::2][:1], "memref<1x6xf32>", None),
        (GRID[:0, ::2], "memref<?x?xf32>", None),
        (np.broadcast_to(GRID[0], (4, 6)), "memref<4x6xf32, strided<[0, 1]>>", None),
        (GRID, "memref<4x6xf32, strided<[0, 1]>>", r"axis 0: expected stride 0 \(broadcast\), but it is 6"),
        (GRID[:, :3], "memref<?x?xf32>", r"axis 0: expected stride 3 \(contiguous\), but it is 6"),
        (GRID[1], "memref<6xf32, strided<[1], offset: 5>>", "expected offset 5, but it is 6"),
        (GRID, "memref<24xf32>", "expected rank 1"),
        (GRID, "memref<4x5xf32>", "axis 1: expected size 5"),
        (GRID, "memref<4x6xi32>", "elements of type i32"),
    ],
)
def test_check_layout(array, type_, problem):
    if problem is None:
        assert check_layout(array, type_).sizes == array.shape
    else:
        with pytest.raises(LayoutError, match=problem):
            check_layout(array, type_)


def test_strict_checks_axes_of_size_one():
    with pytest.raises(LayoutError, match="axis 0"):
        check_layout(GRID[::2][:1], "memref<1x6xf32>", strict=True)


def test_infer_layout():
    assert infer_layout(np.asfortranarray(GRID), [(1, 0)])[:2] == ((24,), (1,))
    assert infer_layout(GRID, [1, 0, 2], split={1: 2})[:2] == ((3, 4, 2), (2, 6, 1))
    with pytest.raises(LayoutError, match="axis 1: expected stride 4 to merge with axis 0, but it is 5"):
        infer_layout(np.zeros((5, 6), order="F")[:4], [(1, 0)])
    with pytest.raises(LayoutError, match="cannot be split"):
        infer_layout(GRID, split={1: 4})
    with pytest.raises(LayoutError, match="contiguous"):
        infer_layout(GRID, [1, 0], contiguous=True)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.permutations(range(3)),
    st.lists(
        st.sampled_from([np.s_[:], np.s_[:1], np.s_[::2], np.s_[1:], np.s_[:0]]), min_size=3, max_size=3
    ),
)
def test_the_identity_layout_is_numpys_c_order(order, cuts):
    array = np.zeros((2, 3, 4), np.int16)[tuple(cuts)].transpose(order)
    try:
        accepted = bool(check_layout(array, "memref<?x?x?xi16>"))
    except LayoutError:
        accepted = False
    assert accepted == array.flags.c_contiguous


def test_reshapes_are_checked():
    loose = "memref<?x?xf32, strided<[?, ?]>>"
    program = function(
        f"%v = memref.collapse_shape %a [[0, 1]] : {loose} into memref<?xf32, strided<[?]>>", f"(%a: {loose})"
    )
    assert program.run("f", GRID).verdict == "safe"
    assert "axis 0: expected stride 3 to merge" in program.run("f", GRID[:, :3]).faults[0].message


def scale(x):
    x *= 2
    return x


@pytest.mark.parametrize(
    ("contract", "implementation", "expected"),
    [
        (Contract(reads=0, fresh=0), lambda x: x + 1, []),
        (Contract(reads=0, overwrites={0: 0}), scale, []),
        (Contract(views={0: 0}), lambda x: x[:], []),
        (Contract(reads=0, overwrites={0: 0}), lambda x: x + 1, [("warning", "overwrite")]),
        (Contract(reads=0, fresh=0), lambda x: x.reshape(4), [("error", "shares")]),
        (Contract(reads=0, views={0: 0}), scale, [("error", "writes")]),
        (Contract(fresh=0), lambda x: x + 1, [("error", "reads")]),
    ],
)
def test_audit_of_a_python_op(contract, implementation, expected):
    program = function('%r = "my.op"(%a) : ($T) -> $T', "(%a: $T)", contracts={"my.op": contract})
    result = memlab.audit(program, "f", [1, 2, 3, 4], externals={"my.op": implementation})
    assert result.audited == ["my.op"] and len(result.to_frame()) == len(expected), str(result)
    for finding, (severity, word) in zip(result.findings, expected):
        assert finding.severity == severity and word in finding.message


def test_audit_sees_a_hidden_free():
    before = "func.func @consume(%a: $T) {\n" + FREE + "return\n}"
    program = function(ALLOC + "func.call @consume(%a) : ($T) -> ()", before=before)
    (error,) = memlab.audit(program.with_contracts({"@consume": Contract(reads=0)}), "f").errors
    assert (error.subject, error.message) == ("@consume", "hides that it frees operand 0")
    assert not memlab.audit(program.with_contracts({"@consume": Contract(frees=0)}), "f").findings


def test_audit_sees_a_wrong_builtin_contract():
    program = function("memref.store %k, %a[%c0] : $T", "(%a: $T)")
    wrong = program.with_contracts({"memref.store": BUILTIN["memref.store"]._replace(writes=())})
    assert [f.message for f in memlab.audit(wrong, Witness("f")).errors] == ["hides that it writes operand 1"]


OTHER_OPS = """%a = gpu.alloc() : $T
gpu.memset %a, %k : $T, i32
gpu.memcpy %h, %a : $T, $T
gpu.dealloc %a : $T
%u = memref.cast %h : $T to memref<*xi32>
gpu.host_register %u : memref<*xi32>
gpu.host_unregister %u : memref<*xi32>
%bytes = memref.alloc() : memref<32xi8>
%v = memref.view %bytes[%c4][] : memref<32xi8> to $T
memref.copy %h, %v : $T to $T
%s = arith.select %true, %h, %v : $T
%r = memref.reinterpret_cast %s to offset: [0], sizes: [4], strides: [1] : $T to $T
%far = memref.memory_space_cast %r : $T to memref<4xi32, 1>
%aligned = memref.assume_alignment %r, 4 : $T
%d:2 = memref.distinct_objects %h, %v : $T, $T
%cast = builtin.unrealized_conversion_cast %h : $T to memref<?xi32>
%floats = arith.bitcast %h : $T to memref<4xf32>
linalg.softmax dimension(0) ins(%floats : memref<4xf32>) outs(%out : memref<4xf32>)
%whole = vector.type_cast %h : $T to memref<vector<4xi32>>
%row = affine.vector_load %h[0] : $T, vector<4xi32>
affine.vector_store %row, %v[0] : $T, vector<4xi32>
affine.prefetch %h[0], read, locality<3>, data : $T
memref.prefetch %h[%c0], read, locality<3>, data : $T
%rank = memref.rank %u : memref<*xi32>
%size = memref.dim %h, %c0 : $T
%at = memref.extract_aligned_pointer_as_index %h : $T -> index
bufferization.dealloc (%bytes : memref<32xi8>) if (%true)"""


def test_every_builtin_contract_that_can_be_run_holds():
    audits = [memlab.audit(memlab.load(path)) for path in (CASES / "ops").glob("*.mlir")]
    audits.append(memlab.audit(function(OTHER_OPS, "(%h: $T, %out: memref<4xf32>)"), Witness("f")))
    for result in audits:
        assert not result.findings and not result.run.reason, str(result)
    runnable = {
        *dispatch.BY_NAME,
        *VECTOR_ACCESSES,
        *(name for name, entry in DEFINITIONS.items() if entry.view),
        *(n for n, c in BUILTIN.items() if c.role in dispatch.BY_ROLE),
    }
    unaudited = runnable - {name for result in audits for name in result.audited}
    # What is left passes buffers on as control flow, or takes none.
    assert {name for name in unaudited if name.startswith(("memref.", "bufferization.", "vector."))} <= {
        *(
            "memref.alloca_scope",
            "memref.alloca_scope.return",
            "memref.atomic_yield",
            "vector.print",
            "vector.yield",
        )
    }

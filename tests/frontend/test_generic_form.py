import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import memlab
from harness import generator
from memlab.errors import Source
from memlab.frontend.tool import GENERIC_FORM, OptTool
from memlab.ir import Type
from memlab.ir.affine import affine_map, map_text
from memlab.ir.reader import read_generic
from memlab.ir.syntax import quote, split_list, unquote

TOOL = OptTool()
GENERIC = TOOL.run(GENERIC_FORM, generator.program(1)).output


@given(st.integers(0, 10_000))
def test_reading_and_printing_round_trip(seed):
    text = generator.program(seed)
    assert TOOL.run([], str(memlab.load(text))).output == TOOL.run([], text).output


@given(
    st.lists(
        st.tuples(st.integers(0, len(GENERIC)), st.integers(0, 40), st.text('(){}<>"%^:, \n#1', max_size=3)),
        min_size=1,
        max_size=3,
    )
)
def test_damaged_generic_form_is_read_or_refused(edits):
    text = GENERIC
    for start, length, inserted in edits:
        text = text[:start] + inserted + text[start + length :]
    with contextlib.suppress(memlab.MemlabError):
        assert all(op.name is not None for op in read_generic(text, Source("test")))
    with contextlib.suppress(memlab.MemlabError):
        assert str(memlab.load(text).deallocate().result)


@given(st.text(st.characters(codec="utf-8")))
def test_strings_round_trip_and_never_split(text):
    assert unquote(quote(text)) == text
    assert split_list(f"{quote(text)}, b<c, d>") == [quote(text), "b<c, d>"]


@pytest.mark.parametrize(
    ("text", "strided", "size"),
    [
        ("memref<2x3xf32>", ((3, 1), 0), 24),
        ("memref<2x?xi1, 3>", ((None, 1), 0), None),
        ("memref<4xvector<3xf32>, strided<[2], offset: ?>>", ((2,), None), 64),
        ("memref<4x4xbf16, affine_map<(d0, d1)[s0] -> (d0 * s0 + d1 + 5)>>", ((None, 1), 5), 32),
        ("memref<8xf32, affine_map<(d0) -> (d0 floordiv 4, d0 mod 4)>>", None, 32),
        ("memref<*xf32>", None, None),
    ],
)
def test_memref_types(text, strided, size):
    about = Type(text).shaped
    assert (about.strided, about.total_bytes, about.type.text) == (strided, size, text)


def test_affine_maps():
    decoded = affine_map(
        "affine_map<(d0)[s0] -> (-d0 + s0 * 2 - 1, d0 ceildiv 4, (d0 - 9) mod 4, -d0 floordiv 2)>"
    )
    assert decoded.apply([5, 7]) == [8, 2, 0, -3]
    assert affine_map(map_text(decoded)) == decoded

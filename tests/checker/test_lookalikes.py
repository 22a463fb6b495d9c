"""Programs that look like a common, simpler kind and behave otherwise. The first line has the answer."""

import pytest
from support import CASES

import memlab


@pytest.mark.parametrize("path", sorted((CASES / "lookalikes").glob("*.mlir")), ids=lambda path: path.stem)
def test_verdict(path):
    result = memlab.load(path).check()
    assert (result.faults[0].kind if result.faults else result.verdict) == path.read_text().split()[2]

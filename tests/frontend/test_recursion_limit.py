import subprocess
import sys

SCRIPT = """
import gc, sys, memlab
before = sys.getrecursionlimit()
program = memlab.load("func.func @main() {" + "scf.execute_region {\\n" * 400 + "scf.yield }\\n" * 400 + "return }")
assert str(program.deallocate().result) and program.check().verdict == program.run().verdict
del program
gc.collect()
assert sys.getrecursionlimit() == before
"""


def test_the_process_gets_its_recursion_limit_back():
    assert subprocess.run([sys.executable, "-c", SCRIPT], check=False).returncode == 0

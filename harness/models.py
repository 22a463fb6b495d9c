"""A model with weights, in each of the forms that compilers save them in."""

import random
import subprocess

FORMS = ("constants", "globals", "blobs", "bytecode")
_LAYER = """\
  %out{i} = tensor.empty() : {type}
  %x{next} = linalg.add ins(%x{i}, %w{i} : {type}, {type}) outs(%out{i} : {type}) -> {type}
"""
_BUFFER_LAYER = """\
  %w{i} = memref.get_global @w{i} : {type}
  %x{next} = memref.alloc() : {type}
  linalg.add ins(%x{i}, %w{i} : {type}, {type}) outs(%x{next} : {type})
"""


def model(form: str, megabytes: float, layers: int = 20, has_weights: bool = True) -> bytes:
    """Adds one constant per layer to its argument. Without weights, it has the same ops and only splats."""
    if form == "bytecode":
        text = model("constants", megabytes, layers, has_weights)
        return subprocess.run(["mlir-opt-22", "--emit-bytecode"], input=text, stdout=subprocess.PIPE).stdout
    count, rng = int(megabytes * 1e6 / 4 / layers), random.Random(0)
    type_ = f"{'memref' if form == 'globals' else 'tensor'}<{count}xi32>"
    top, body, blobs = [], [], []
    for i in range(layers):
        digits = rng.randbytes(4 * count).hex().upper() if has_weights else ""
        value = f'dense<"0x{digits}">' if digits else f"dense<{i}>"
        if form == "blobs" and digits:
            value = f"dense_resource<w{i}>"
            blobs.append(f'      w{i}: "0x04000000{digits}"')
        if form == "globals":
            top.append(f'memref.global "private" constant @w{i} : {type_} = {value}\n')
        else:
            body.append(f"  %w{i} = arith.constant {value} : {type_}\n")
        body.append((_BUFFER_LAYER if form == "globals" else _LAYER).format(i=i, next=i + 1, type=type_))
    function = [
        f"func.func @forward(%x0: {type_}) -> {type_} {{\n",
        *body,
        f"  return %x{layers} : {type_}\n}}\n",
    ]
    resources = ["{-#\n  dialect_resources: {\n    builtin: {\n", ",\n".join(blobs), "\n    }\n  }\n#-}\n"]
    return "".join([*top, *function, *(resources if blobs else ())]).encode()

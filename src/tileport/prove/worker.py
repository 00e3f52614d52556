"""`python -m tileport.prove.worker`: answers each request with a finding. It needs z3, and neither torch nor Triton."""

import pickle
import sys
import threading

from tileport.harness.workers import Parent
from tileport.prove.findings import Finding
from tileport.prove.proof import prove

_DEEPEST, _STACK_BYTES = 20_000, 2**29  # a term is as deep as its kernel is long


def serve() -> None:
    parent = Parent()
    parent.send({})
    for parameters, original, cases, *rest in parent.jobs():
        try:
            finding = prove(parameters, pickle.loads(original), pickle.loads(cases), *rest)
        except Exception as error:
            if sys.flags.dev_mode:
                raise
            finding = Finding("unknown", f"the prover failed, which is a bug: {type(error).__name__}: {error}")
        parent.send(finding)


if __name__ == "__main__":
    sys.setrecursionlimit(_DEEPEST)
    threading.stack_size(_STACK_BYTES)
    threading.Thread(target=serve).start()

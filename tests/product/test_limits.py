"""Past a stated limit comes a refusal, in a process whose memory is capped. Within it comes a port."""

import json

import pytest

from tests.product.support import kernel, write
from tests.support import ROOT, run_python
from tileport.analysis import machine, statements
from tileport.source import limits

CAP = 2**30
SCRIPT = f"""
import json, resource, sys, tileport
resource.setrlimit(resource.RLIMIT_AS, ({CAP}, {CAP}))

def reasons(job, path):
    try:
        found = tileport.migrate(path).diagnostics if job == "migrate" else tileport.scan(path)[0].diagnostics
    except tileport.InputError as error:
        return str(error)
    return " ".join(map(str, found))

print(json.dumps({{path: {{job: reasons(job, path) for job in ("scan", "migrate")}} for path in sys.argv[1:]}}))
"""


def helpers(leaf, calls):
    """`h20` calls `h19` several times, and so on down."""
    bodies = [leaf, *(" + ".join([f"h{level}(a)"] * calls) for level in range(20))]
    return "".join(f"\n\n@triton.jit\ndef h{level}(a):\n    return {body}\n" for level, body in enumerate(bodies))


def lines(*texts):
    return kernel(middle="\n".join(texts))


def chain(length):
    return "i = " + " + ".join(["N"] * length)


# The source, and what `scan` and `migrate` say of it. Migrating to pointers interprets neither helpers nor numbers.
PAST = {
    "bytes": (kernel() + "#" * limits.MAX_FILE_BYTES, "limit of 8 MiB", "limit of 8 MiB"),
    "words": (kernel() + "a\n" * limits.MAX_FILE_WORDS, "1,000,000 words", "1,000,000 words"),
    "parser": (lines(chain(50_000)), "deep", "deep"),
    "nesting": (lines(chain(limits.MAX_NESTING + 1)), "nest more than 150", "nest more than 150"),
    "lines": (lines(*["pass"] * limits.MAX_FUNCTION_LINES), "10,000 lines", "10,000 lines"),
    "names": (lines(*(f"a{n} = i" for n in range(9_000))), "times its names", "times its names"),
    "recursion": (helpers("a", 1) + lines("i = h20(i)"), "helpers nest more than 16", ""),
    "steps": (helpers("a", 3) + lines("i = h15(i)"), "300,000 steps", ""),
    "accesses": (helpers("tl.load(a)", 3) + lines("i = h15(x)"), "4,000 accesses", ""),
    "nested tuples": (lines("t = (i, i)", *["t = (t, t)"] * 60), "10,000 values", ""),
    "joined tuples": (lines("t = (i, i)", *["t = t + t"] * 60), "10,000 values", ""),
}
WITHIN = {
    "long sum": lines(chain(limits.MAX_NESTING - 10)),
    "deep calls": lines(f"i = {'tl.abs(' * 140}i{')' * 140}"),
    "many arms": lines("if N == 0:\n    i = 0", *(f"elif N == {n}:\n    i += {n}" for n in range(1, 140))),
    "squared polynomials": lines(*["i = i * i + N"] * 100),
    "squared numbers": lines("c = 3", *["c = c * c"] * 60, "v *= c"),
    "large powers": lines("v *= 9**9**9**9 + (1 << 99999999999)"),
    "doubled operations": lines(*["i = i // N + i % N"] * 100),
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    texts = {name: case[0] for name, case in PAST.items()} | WITHIN
    for name, text in texts.items():
        write(folder / name, text)
    done = run_python("-c", SCRIPT, *texts, cwd=folder)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_past_a_limit_the_refusal_names_it(verdicts):
    for name, (_, *expected) in PAST.items():
        for job, words in zip(("scan", "migrate"), expected, strict=True):
            assert words in verdicts[name][job] and bool(words) == bool(verdicts[name][job]), (name, job)
    assert {name: verdicts[name] for name in WITHIN} == {name: {"scan": "", "migrate": ""} for name in WITHIN}


def test_the_manual_states_each_limit():
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    values = [value for module in (limits, machine) for name, value in vars(module).items() if name.startswith("MAX_")]
    for value in (*values, statements.MAX_HELPER_DEPTH):
        assert ("8 MiB" if value == 8 * 2**20 else f"| {value:,} ") in page

"""A proof assumes no more of the host than its code says, and claims no more than it covered."""

import pytest
from triton.tools.tensor_descriptor import TensorDescriptor

from tileport.prove import report
from tileport.prove.attempts import KernelProof
from tileport.prove.findings import NO_LAUNCH, Finding, Unmodelled
from tileport.prove.host import Host
from tileport.prove.proof import prove
from tileport.prove.signatures import Case, Form, Parameter
from tileport.prove.terms import at_least, below, symbol

N = symbol("argument", "n", 0, 1000)


def test_a_list_that_one_arm_changes_gives_no_requirement():
    def check(n):
        problems = []
        if n % 16:
            problems.append("n")
        if n > 100 and problems:
            raise ValueError

    host = Host()
    host.check(check, [N], {})
    assert host.requirements == []


def test_an_unknown_setting_of_a_host_descriptor_is_not_ignored():
    def describe(n):
        descriptor = TensorDescriptor(None, [n], [1], [16])
        descriptor.round_f32_to_tf32 = True
        return {"descriptor": descriptor}

    with pytest.raises(Unmodelled, match="round_f32_to_tf32"):
        Host().describe(describe, {"n": N})


def test_an_unchanged_kernel_still_answers_for_its_launch_check():
    def verdict(*requirements):
        return prove([], Form("same", []), [Case(Form("same", []), [*requirements], assumptions=["checked"])], 60)

    assert verdict(at_least(N, 8)) == Finding("proved", assumptions=["checked"])
    assert verdict(at_least(N, 8), below(N, 4)) == Finding("unknown", NO_LAUNCH)


def test_only_the_widths_that_were_proved_together_are_listed():
    covered = [[Parameter(name, "integer", f"i{bits}", f"int{bits}") for name in "mn"] for bits in (32, 64)]
    assert [*report.details(KernelProof(None, Finding("proved"), covered))] == [
        "for m, n: any int32, or m, n: any int64"
    ]

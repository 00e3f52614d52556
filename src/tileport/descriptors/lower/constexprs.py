"""A port for fixed constexprs asserts their values, and holds no test that those decide."""

import ast

from tileport.codegen.workspace import Workspace
from tileport.ir.lowered import FIRST, Evaluate, Stage
from tileport.ir.operators import Ops
from tileport.ir.terms import Apply, Literal, Name, Source, Term, Use, tl


def assume_fixed_values(workspace: Workspace) -> None:
    trace = workspace.trace
    for name, value in trace.fixed:
        holds: Term = Apply((Name(name), Literal(value)), Ops.EQ)
        if value is None or isinstance(value, bool):
            holds = Source(ast.Compare(ast.Name(name), [ast.Is()], [ast.Constant(value)]), Use.REPEATED)
        message = Literal(f"this port is only for {name}={value!r}")
        workspace.insert(trace.kernel.start, (FIRST, Stage.VALUE), Evaluate(tl("static_assert", holds, message)))
    for frame, test, taken in [*trace.decided, *trace.settled] if trace.fixed else []:
        if workspace.calls_with_accesses.isdisjoint(ast.walk(test)):
            workspace.replace(frame.start, test, Literal(taken))

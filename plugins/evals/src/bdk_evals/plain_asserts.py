"""Compiles an eval file so that a plain `assert` is counted when it holds, and shows its values when it does not."""

import ast
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from types import CodeType

from bdk_evals.expectations import show

on_held: ContextVar[Callable[[str], object]] = ContextVar("on_held")


class BrokenAssertError(AssertionError):
    def __init__(self, source: str, values: dict[str, object], note: object = None) -> None:
        parts = [f"{name} is {show(value)}" for name, value in values.items()]
        super().__init__("; ".join(parts if note is None else [str(note), *parts]))
        self.source = source


def _held(source: str) -> None:
    if record := on_held.get(None):
        record(source)


HELPERS = {"_assert_held": _held, "_assert_broken": BrokenAssertError}
"""The globals that the compiled code needs."""


def compile_file(file: Path) -> CodeType:
    tree = _Rewriter(file).visit(ast.parse(file.read_bytes(), str(file)))
    return compile(ast.fix_missing_locations(tree), str(file), "exec", dont_inherit=True)


class _Rewriter(ast.NodeTransformer):
    """Also refuses the slips that Python accepts, and that would leave something unchecked."""

    def __init__(self, file: Path) -> None:
        self._file = file

    def _refusal(self, problem: str, node: ast.stmt) -> SyntaxError:
        return SyntaxError(problem, (str(self._file), node.lineno, 1, ""))

    def visit_Module(self, node: ast.Module) -> ast.AST:
        defined = set()
        for each in node.body:
            if isinstance(each, ast.AsyncFunctionDef):
                if each.name in defined:
                    raise self._refusal(f"{each.name} is defined twice, so only the last would run", each)
                defined.add(each.name)
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        if isinstance(node.value, ast.Attribute | ast.Compare):
            raise self._refusal(f"`{ast.unparse(node.value)}` checks nothing: call it, or put assert before it", node)
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        source, test = ast.Constant(f"assert {ast.unparse(node.test)}"), node.test
        values = ast.Dict([], [])

        def kept(operand: ast.expr) -> ast.expr:
            if isinstance(operand, ast.Constant):
                return operand
            name = f"_assert_value_{len(values.keys)}"
            values.keys.append(ast.Constant(ast.unparse(operand)))
            values.values.append(ast.Name(name, ast.Load()))
            return ast.NamedExpr(ast.Name(name, ast.Store()), operand)

        if isinstance(test, ast.Compare) and len(test.ops) == 1:
            test = ast.Compare(kept(test.left), test.ops, [kept(test.comparators[0])])
        elif isinstance(test, ast.UnaryOp):
            test = ast.UnaryOp(test.op, kept(test.operand))
        elif isinstance(test, ast.Tuple) and test.elts:
            raise self._refusal("this assert of a tuple always holds: remove its parentheses", node)
        else:
            test = kept(test)
        held = ast.Call(ast.Name("_assert_held", ast.Load()), [source], [])
        broken = ast.Call(ast.Name("_assert_broken", ast.Load()), [source, values, node.msg or ast.Constant(None)], [])
        return ast.copy_location(ast.If(test, [ast.Expr(held)], [ast.Raise(broken)]), node)

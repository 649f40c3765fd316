"""A hash of the code that decides a run's scores, blind to comments, layout and annotations."""

import ast
import functools
import hashlib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Whole files, or named functions where the rest of a file only reads, writes and reports.
SHARED = {
    "batches.py": None,
    "common.py": ("initial_state", "calibrated"),
    "compiling.py": ("WITHOUT_YNNPACK",),
    "dataset.py": ("HELD_OUT",),
    "encoder.py": None,
    "envs.py": ("TRANSITIONS", "EPISODES_AT_ONCE", "make", "skewed_logits", "rollouts", "collect"),
    "patches.py": None,
    "regressor.py": None,
    "report.py": ("encode_rows", "measure"),
    "scores.py": None,
    "sources.py": ("collect",),
}
WORLDS = {
    "taxi": {"worlds/taxi.py": None},
    "doorkey": {"worlds/doorkey.py": None},
    "fourrooms": {"worlds/fourrooms.py": None},
    "fourrooms-ball": {"worlds/fourrooms.py": None},
    "crane": {"benchmarks/crane.py": None, "dataset.py": ("HELD_OUT", "hold_out")},
}


class Bare(ast.NodeTransformer):
    """Drops what cannot change a result. `Args` goes too, as settings are compared by value."""

    def visit(self, node: ast.AST) -> ast.AST | None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            return None
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return None
        if isinstance(node, ast.ClassDef) and node.name == "Args":
            return None
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        if isinstance(node, ast.arg):
            node.annotation = None
        if isinstance(node, ast.AnnAssign) and node.value:
            node = ast.Assign([node.target], node.value, lineno=0)
        return self.generic_visit(node)


def flatten(node: object) -> str:
    """`ast.dump` without empty fields, which differ between Python versions."""
    if isinstance(node, ast.AST):
        fields = [
            flatten(value)
            for _, value in ast.iter_fields(node)
            if value is not None and value != []
        ]
        return f"{type(node).__name__}({','.join(fields)})"
    return f"[{','.join(map(flatten, node))}]" if isinstance(node, list) else repr(node)


def essence(source: str, names: tuple[str, ...] | None = None) -> str:
    statements = Bare().generic_visit(ast.parse(source)).body  # pyright: ignore[reportAttributeAccessIssue]
    if names:
        named = {getattr(s, "name", None) or ast.unparse(s).split()[0]: s for s in statements}
        statements = [named[name] for name in names]
    return flatten(statements)


@functools.cache
def fingerprint(method: str, env: str) -> str:
    files = {f"{method}.py": None} | SHARED | WORLDS[env]
    code = "".join(
        essence((ROOT / file).read_text("utf-8"), names) for file, names in files.items()
    )
    return hashlib.sha256(code.encode()).hexdigest()[:16]

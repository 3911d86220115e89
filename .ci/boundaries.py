"""Checks the rules of docs/architecture.md that import-linter cannot see. `make check` runs it."""

import ast
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE, TESTS = ROOT / "src" / "labelstore", ROOT / "tests"
# "class" and "text" also name columns, so they count only where they are compared with a kind.
KIND_NAMES = {"multilabel", "ordinal"}
KIND_FLAGS = {"shape", "has_classes", "takes_several", "ordered"}
COMPUTED_IMPORTS = {"import_module", "__import__", "pkgutil", "resolve_name", "runpy"}
IN_A_PAGE = re.compile(r"""["'](multilabel|ordinal|sets|texts)["']|\bkind(\.name)? *(==|!=|in )""")
OWN_TESTS = {"faults", "released", "support"}


def faults_in_code(code, *, may_know_kinds=False, may_compute_imports=False):
    """The line and the description of each breach."""
    for node in ast.walk(ast.parse(code)):
        if not may_know_kinds and _tests_a_kind(node):
            yield node.lineno, "this knows a kind by its name or a flag; ask the kind instead"
        if not may_compute_imports and _name(node) in COMPUTED_IMPORTS:
            yield node.lineno, "only plugins.py may compute an import"


def _tests_a_kind(node):
    match node:
        case ast.Constant(value=str(text)):
            return text in KIND_NAMES
        case ast.Attribute(value=owner, attr=flag) if _name(owner) == "kind":
            return flag in KIND_FLAGS
        case ast.Compare(left=left, comparators=others):
            return any(map(_is_a_kind, [left, *others])) and any(map(_holds_text, [left, *others]))
        case ast.Subscript(slice=subject) | ast.Match(subject=subject):
            return _is_a_kind(subject)
    return False


def _is_a_kind(node):
    return _name(node.value if _name(node) == "name" and hasattr(node, "attr") else node) == "kind"


def _holds_text(node):
    parts = getattr(node, "elts", [node])
    return any(isinstance(part, ast.Constant) and part.value in ("class", "text") for part in parts)


def _name(node):
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
            return name
    return None


def faults():
    for path in sorted(SOURCE.rglob("*")):
        is_registry, is_kind = path == SOURCE / "plugins.py", path.is_relative_to(SOURCE / "kinds")
        if path.suffix == ".py":
            found = faults_in_code(
                path.read_text("utf-8"),
                may_know_kinds=is_registry or is_kind or path == SOURCE / "protocols" / "kind.py",
                may_compute_imports=is_registry,
            )
            yield from (f"{path}:{line}: {fault}" for line, fault in found)
        elif path.suffix in (".html", ".js") and not is_kind:
            for found in IN_A_PAGE.finditer(path.read_text("utf-8")):
                yield f"{path}: {found[0]} knows a kind by its name; ask the kind's card instead"
    for folder in sorted({path.parent.relative_to(TESTS) for path in TESTS.rglob("test_*.py")}):
        if not (SOURCE / folder).is_dir() and folder.parts[0] not in OWN_TESTS:
            yield f"{TESTS / folder}: the source has no such folder"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)

"""Reads what EasyEdit's source says about its methods, and imports one without the others."""

import ast
import runpy
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from io import StringIO
from pathlib import Path
from types import ModuleType
from typing import Any

from editsuite.contracts import EditSuiteError, describe, digest, file_sha256
from editsuite_plugins.editors.easyedit import PACKAGE, why_unavailable


@dataclass(frozen=True)
class Loaded:
    """A method's code, with module-level state of its own."""

    function: Callable[..., Any]
    hparams_class: Any
    modules: list[ModuleType]

    @property
    def main(self) -> Any:
        """The module that defines the function."""
        return next(module for module in self.modules if module.__name__ == self.function.__module__)


@dataclass(frozen=True)
class Method:
    name: str
    root: Path
    module: str
    expression: str
    """Gives the method's function, in that module."""
    hparams_class: str
    takes_batches: bool
    padding_side: str

    def source_hash(self) -> str:
        return digest({p.relative_to(self.root).as_posix(): file_sha256(p) for p in self.root.rglob("*.py")})

    @contextmanager
    def imported(self, earlier: Loaded | None = None) -> Iterator[Loaded]:
        """Silences the method, and imports it anew, since EasyEdit keeps state in its modules.

        With `earlier`, it goes on with those modules and their state instead.
        """
        users_own = _take_modules()
        try:
            # These two packages' __init__ files import every method, and so every method's requirements.
            for name, folder in ((PACKAGE, self.root), (f"{PACKAGE}.models", self.root / "models")):
                sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
                sys.modules[name].__path__.append(str(folder))
            with redirect_stdout(StringIO()), warnings.catch_warnings(action="ignore"):
                if earlier:
                    sys.modules.update((module.__name__, module) for module in earlier.modules)
                yield (loaded := earlier or self._load())
                loaded.modules[:] = _modules().values()  # with those that it imported on the way
        finally:
            _take_modules()
            sys.modules.update(users_own)

    def _load(self) -> Loaded:
        try:
            names = vars(import_module(self.module))
        except Exception as error:
            raise EditSuiteError(f"EasyEdit's {self.name} cannot be imported: {describe(error)}") from error
        return Loaded(eval(self.expression, names), names[self.hparams_class], list(_modules().values()))


def _modules() -> dict[str, ModuleType]:
    return {name: module for name, module in sys.modules.items() if name.partition(".")[0] == PACKAGE}


def _take_modules() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in _modules()}


def methods() -> dict[str, Method]:
    """Those that EasyEdit's own editor offers, each with the treatment that it gets there."""
    spec = find_spec(PACKAGE)
    if spec is None or not spec.submodule_search_locations:
        raise EditSuiteError(f"easyeditor {why_unavailable() or 'on the path is not a package'}.")
    root = Path(next(iter(spec.submodule_search_locations)))
    try:
        return {method.name: method for method in _read_methods(root)}
    except (OSError, SyntaxError, LookupError, ValueError) as error:
        raise EditSuiteError(
            f"{root} is not laid out as EasyEdit is at commit 14cea82 ({describe(error)})."
        ) from error


def _read_methods(root: Path) -> Iterator[Method]:
    statements = ast.parse((root / "util/alg_dict.py").read_bytes()).body
    imports = {a.name: s for s in statements if isinstance(s, ast.ImportFrom) for a in s.names}
    (table,) = (
        s.value
        for s in statements
        if isinstance(s, ast.Assign) and isinstance(s.value, ast.Dict)
        if ast.unparse(s.targets[0]) == "ALG_DICT"
    )
    takes_batches = runpy.run_path(str(root / "editors/batch_editor.py"))["BatchEditor"].is_batchable_method
    right_padded = _right_padded(root)
    for key, value in zip(table.keys, table.values, strict=True):
        name, expression = ast.literal_eval(key or ""), ast.unparse(value)
        source = imports[expression.partition("(")[0]]  # `apply_x` or `XExecutor().apply_to_model`
        (hparams_class,) = (a.name for a in source.names if a.name.lower().endswith("params"))
        side = "right" if name in right_padded else "left"
        module = f"{PACKAGE}.{source.module}"
        yield Method(name, root, module, expression, hparams_class, takes_batches(name), side)


def _right_padded(root: Path) -> list[str]:
    """The methods named in the `if` with which EasyEdit's editor pads on the right."""
    (names,) = (
        ast.literal_eval(node)
        for branch in ast.walk(ast.parse((root / "editors/editor.py").read_bytes()))
        if isinstance(branch, ast.If) and isinstance(branch.body[-1], ast.Assign)
        if ast.unparse(branch.body[-1]).endswith("padding_side = 'right'")
        for node in ast.walk(branch.test)
        if isinstance(node, ast.List)
    )
    return list(names)

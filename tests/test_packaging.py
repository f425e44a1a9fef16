"""The declared dependencies, and imports as Python 3.12 performs them."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import yaml

import probtext
from tests.conftest import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRA_MODULES = {"cupy", "cupyx", "dask", "distributed", "sentence_transformers", "torch"}

# Before Python 3.14, annotations are evaluated on definition; before 3.15, every import is eager.
EAGER_IMPORT_SCRIPT = """
import contextlib, inspect, sys
sys.set_lazy_imports_filter(lambda importer, name, fromlist: not importer.startswith(("probtext", "bench")))
import probtext.cli
print(*sys.modules)
sys.argv[1:] = ["--help"]
with contextlib.suppress(SystemExit), contextlib.redirect_stdout(sys.stderr):
    import benchmarks.__main__

def evaluate_annotations(value, module_name):
    inspect.get_annotations(value)
    for member in list(vars(value).values()):
        member = getattr(member, "callback", member) if type(member).__name__ == "_Command" else member
        member = member.fget if isinstance(member, property) else member
        member = member.__func__ if isinstance(member, classmethod | staticmethod) else member
        is_definition = inspect.isfunction(member) or inspect.isclass(member)
        if is_definition and member.__module__ == module_name and member not in visited:
            visited.add(member)
            evaluate_annotations(member, module_name)

visited = set()
for name, module in list(sys.modules.items()):
    if name.startswith(("probtext", "benchmarks")):
        evaluate_annotations(module, name)
"""


def parse_names(requirements):
    return {re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-") for requirement in requirements}


def test_eager_imports_succeed_and_need_no_extra():
    module_names = subprocess.check_output([sys.executable, "-c", EAGER_IMPORT_SCRIPT], cwd=ROOT, text=True)
    assert "rich.table" in module_names.split()  # normally a lazy import
    assert not EXTRA_MODULES.intersection(module_names.split())


def test_imported_libraries_are_declared():
    module_names = set()
    for path in ROOT.glob("probtext/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                module_names |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                module_names.add(node.module.partition(".")[0])
    declared = parse_names(PROJECT["dependencies"]) | {"pydantic-core"}
    distributions = packages_distributions()
    extra_modules = EXTRA_MODULES | {"cupy_backends", "huggingface_hub", "transformers"}
    core_modules = module_names - sys.stdlib_module_names - extra_modules - {"probtext"}
    assert [name for name in core_modules if not declared & parse_names(distributions[name])] == []


def test_declared_libraries_are_pinned():
    extras = [requirement for group in PROJECT["optional-dependencies"].values() for requirement in group]
    pins = re.findall(r"^\S+==", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    assert parse_names(PROJECT["dependencies"] + extras) - parse_names(pins) == {"nvidia-cublas", "probtext"}


def test_citation_has_the_package_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == probtext.__version__

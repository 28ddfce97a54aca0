"""A cached kernel is used while all that it was compiled from is the same, and no longer."""

import importlib
import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from numba.extending import is_jitted

import hidden_support_ros

HEADER = "import numpy as np\nfrom hidden_support_ros._util.kernels import inline_kernel, kernel\n"
TOP = "@kernel\ndef top(): return {}\n"
HELPER = "@inline_kernel\ndef {}(): return {}\n"
# The files of each case, from the kernel's own to the one with the 111 that will be edited.
CASES = {
    "constant": ["from {next} import LEVER\n" + TOP.format("LEVER"), "LEVER = 111"],
    "array": ["from {next} import ROW\n" + TOP.format("ROW[1]"), "ROW = np.array([0, 111])"],
    "helper": ["from {next} import probe\n" + TOP.format("probe()"), HELPER.format("probe", 111)],
    "constant_of_helper": [
        "from {next} import probe\n" + TOP.format("probe()"),
        "from {next} import LEVER\n" + HELPER.format("probe", "LEVER"),
        "LEVER = 111",
    ],
    "helper_of_helper": [
        "from {next} import outer\n" + TOP.format("outer()"),
        "from {next} import inner\n" + HELPER.format("outer", "inner()"),
        HELPER.format("inner", 111),
    ],
}
REPORT = f"""
import importlib, json
tops = {{case: importlib.import_module(case + "_0").top for case in {list(CASES)}}}
print(json.dumps({{case: [top(), bool(top.stats.cache_hits)] for case, top in tops.items()}}))
"""
OVERREAD = """
@inline_kernel
def past_the_end(values): return values[len(values)]
@kernel
def top(values): return past_the_end(values)
try:
    top(np.zeros(8)[:4])
except IndexError:
    print("raised")
"""


def run(script, **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(script.parent / "cache")} | variables
    command = [sys.executable, "-B", str(script)]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """For a first run, a second, and one after the edits: each result, and if it was cached."""
    folder = tmp_path_factory.mktemp("kernels")
    for case, sources in CASES.items():
        for level, source in enumerate(sources):
            text = HEADER + source.format(next=f"{case}_{level + 1}")
            (folder / f"{case}_{level}.py").write_text(text)
    (script := folder / "report.py").write_text(REPORT)
    before = [json.loads(run(script)) for _ in range(2)]
    for case, sources in CASES.items():
        last = folder / f"{case}_{len(sources) - 1}.py"
        last.write_text(last.read_text().replace("111", "222"))
    return [*before, json.loads(run(script))]


@pytest.mark.parametrize("case", CASES)
def test_an_edit_in_another_file_recompiles_a_kernel(runs, case):
    assert [results[case] for results in runs] == [[111, False], [111, True], [222, False]]


def test_bounds_checks_reach_an_inlined_helper_that_was_cached_without_them(tmp_path):
    (script := tmp_path / "overread.py").write_text(HEADER + OVERREAD)
    assert run(script, NUMBA_BOUNDSCHECK="0") == b""
    assert run(script, NUMBA_BOUNDSCHECK="1") == b"raised\n"


def test_no_kernel_reaches_through_one_of_our_modules():
    """The cache follows `from layout import LEVER`, but would not follow `layout.LEVER`."""
    root = Path(hidden_support_ros.__file__).parent
    paths = [path for path in root.rglob("*.py") if b"kernel\ndef " in path.read_bytes()]
    assert paths
    for path in paths:
        name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        names = vars(importlib.import_module(name))
        for function in filter(is_jitted, list(names.values())):
            used = inspect.getclosurevars(function.py_func).globals.values()
            modules = [value.__name__ for value in used if inspect.ismodule(value)]
            assert not any(module.startswith(root.name) for module in modules), function

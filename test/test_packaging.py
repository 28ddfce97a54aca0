"""The package as pip and colcon users get it, away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement

import hidden_support_ros

CHECKOUT = Path(__file__).parents[1]
NAME = "hidden_support_ros"
SOURCES = ["LICENSE", "MANIFEST.in", "package.xml", "pyproject.toml", "setup.py"]
FOLDERS = ["config", NAME, "launch", "models", "resource", "scripts"]


def run(*command, cwd, **environment):
    result = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def files_in(folder):
    paths = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(folder) for path in paths if path.is_file()}


def install_with_pip(source, prefix):
    """By way of an sdist and a wheel built from it."""
    pytest.importorskip("build.env")
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)
    [wheel] = source.glob("dist/*.whl")
    options = ["--no-deps", "--no-compile", "--ignore-installed", "--prefix", prefix]
    run(sys.executable, "-m", "pip", "install", *options, wheel, cwd=source)


def install_with_colcon(source, prefix):
    pytest.importorskip("colcon_ros")
    options = ["--merge-install", "--install-base", prefix]
    run(sys.executable, "-m", "colcon", "build", *options, cwd=source)


@pytest.fixture(scope="module", params=[install_with_pip, install_with_colcon])
def prefix(request, tmp_path_factory):
    source, prefix = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("prefix")
    for name in SOURCES:
        shutil.copy(CHECKOUT / name, source)
    for name in FOLDERS:
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(CHECKOUT / name, source / name, symlinks=True, ignore=caches)
    request.param(source, prefix)
    shutil.rmtree(source)
    return prefix


def installed_package(prefix):
    [init] = prefix.glob(f"**/*-packages/{NAME}/__init__.py")
    return init.parent


def test_every_module_and_model_is_installed(prefix):
    models = {"models" / path for path in files_in(CHECKOUT / "models")}
    assert models
    assert files_in(installed_package(prefix)) == files_in(CHECKOUT / NAME) | models


def test_ros_finds_the_nodes_and_their_files(prefix):
    assert (prefix / "share/ament_index/resource_index/packages" / NAME).is_file()
    for folder in ("config", "launch"):
        assert files_in(prefix / "share" / NAME / folder) == files_in(CHECKOUT / folder)
    for executable in ("imagine", "simulated_camera"):
        assert os.access(prefix / "lib" / NAME / executable, os.X_OK)


def test_the_installed_copy_runs_with_its_own_models(prefix, tmp_path):
    package = installed_package(prefix)
    here = {"cwd": tmp_path, "PYTHONPATH": str(package.parent)}
    assert "imagine" in run(prefix / "bin/hidden-support", "--help", **here)
    program = f"from {NAME}.objects.library import *; print(MODELS, len(Library.load()))"
    assert run(sys.executable, "-c", program, **here).split() == [str(package / "models"), "14"]


def allows(requirements, name, version):
    """Whether pip would keep a package that is already there."""
    parsed = map(Requirement, requirements)
    return all(version in entry.specifier for entry in parsed if entry.name == name)


def test_ubuntus_own_libraries_are_replaced_where_they_break_ours(prefix):
    [installed] = distributions(name=NAME, path=[str(installed_package(prefix).parent)])
    assert not allows(installed.requires, "coverage", "7.4.4")  # 24.04's fails Numba's import
    assert not allows(installed.requires, "scipy", "1.8.0")  # 22.04's predates NumPy 1.26


@pytest.mark.parametrize("steps", ["README.md", "docs/install.md", "scripts/setup"])
def test_the_steps_for_ros_replace_build_tools_that_do_not_work_together(steps):
    asked = re.findall(r"""["'](\w+[<>][\d.,<>=]+)["']""", (CHECKOUT / steps).read_text())
    unfit = {"pip": "22.0.2", "packaging": "21.3", "setuptools": "80.0", "numpy": "2.0"}
    assert [name for name, version in unfit.items() if allows(asked, name, version)] == []


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    """A file stands where each folder would be made, which stops root too."""
    package = tmp_path / NAME
    shutil.copytree(CHECKOUT / NAME, package, ignore=shutil.ignore_patterns("__pycache__"))
    for init in list(package.rglob("__init__.py")):
        init.with_name("__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], os.devnull)
    here = {"cwd": tmp_path, "PYTHONPATH": str(tmp_path), **nowhere}
    version = run(sys.executable, "-m", f"{NAME}.cli", "--version", **here)
    assert hidden_support_ros.__version__ in version
    (package / "sample.py").write_text(
        f"from {NAME}._util.kernels import kernel\n"
        "@kernel\n"
        "def double(x): return 2 * x\n"
        "print(double(21), len(double.signatures), double.stats.cache_path)\n"
    )
    assert run(sys.executable, "-m", f"{NAME}.sample", **here).split() == ["42", "1", "None"]


def test_the_manifest_and_the_module_agree_on_the_version():
    manifest = ElementTree.parse(CHECKOUT / "package.xml")
    assert manifest.findtext("version") == hidden_support_ros.__version__

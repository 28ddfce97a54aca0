"""The package as pip and colcon users get it, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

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


def test_the_manifest_and_the_module_agree_on_the_version():
    manifest = ElementTree.parse(CHECKOUT / "package.xml")
    assert manifest.findtext("version") == hidden_support_ros.__version__

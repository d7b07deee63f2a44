"""Every public name has a complete docstring and a type. The examples themselves run as doctests."""

import inspect
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass, is_dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, is_classifier

import sparsebench
from sparsebench.docstrings import entries, inherit_docs, sections

ROOT = Path(__file__).parents[1]
PUBLIC = {name: getattr(sparsebench, name) for name in sparsebench.__all__ if name != "SOLVERS"}  # which is a dict
ESTIMATORS = [name for name, kind in PUBLIC.items() if inspect.isclass(kind) and issubclass(kind, BaseEstimator)]
ABSTRACT = {"EarlyStopped": "HadamardGD", "OnlineLearner": "BOA"}  # and a subclass that adds no attribute


def python(*arguments, cwd=ROOT):
    done = subprocess.run([sys.executable, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def parameters_of(public):
    """A dataclass's are those of its `__init__`, whatever its `__new__` takes."""
    parameters = inspect.signature(public.__init__ if is_dataclass(public) else public).parameters
    return {key: parameter for key, parameter in parameters.items() if key != "self"}


def fitted(name):
    """The estimator with all of its optional attributes."""
    model = PUBLIC[ABSTRACT.get(name, name)]()
    model.set_params(**{flag: True for flag in ("store_path", "store_plays") if flag in model.get_params()})
    outcome = "binary" if is_classifier(model) else "count" if "Poisson" in name else "continuous"
    problem = sparsebench.make_problem(60, 4, 2, outcome=outcome)
    return model.fit(pd.DataFrame(problem.X, columns=list("abcd")), problem.y)


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_is_described_with_its_default(name):
    described = entries(PUBLIC[name], "Attributes" if name == "Problem" else "Parameters")  # users never construct it
    parameters = parameters_of(PUBLIC[name])
    assert list(described) == list(parameters)
    for key, parameter in parameters.items():
        heading, *words = described[key].splitlines()
        assert re.match(r"\**\w+ : \S", heading) and words, heading
        _, _, default = heading.partition(", default=")
        if parameter.default is parameter.empty or callable(parameter.default):
            assert not default, heading
        else:
            assert default, heading
            np.testing.assert_equal(eval(default, {"np": np}), parameter.default, heading)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_fitted_attribute_is_described_with_its_shape(name):
    model, described = fitted(name), entries(PUBLIC[name], "Attributes")
    assert set(described) == {key for key in dir(model) if re.fullmatch(r"[a-z]\w*_", key)}
    for key, text in described.items():
        heading, *words = text.splitlines()
        assert words, heading
        if shape := getattr(getattr(model, key), "shape", ()):
            assert "of shape (" in heading, heading
            ranks = [len(axes.rstrip(",").split(",")) for axes in re.findall(r"\((.*?)\)", heading)]
            assert len(shape) in ranks or "dropped" in text, heading


@pytest.mark.parametrize("name", PUBLIC)
def test_there_is_an_example_and_a_function_says_what_it_returns(name):
    parts = sections(PUBLIC[name])
    assert ">>> " in parts.get("Examples", "")
    assert inspect.isclass(PUBLIC[name]) or parts.get("Returns")


def test_entries_are_inherited_in_the_order_of_the_signature():
    @dataclass
    class Base:
        """A base.

        Parameters
        ----------
        a : int
            From the base.
        b : int
            Replaced.
        unused : int
            Left out.

        Attributes
        ----------
        fitted_ : int
            From the base.
        """

        a: int
        b: int

    @inherit_docs()
    @dataclass
    class Child(Base):
        """A child.

        Parameters
        ----------
        b : float
            Its own,
            on two lines.

        Examples
        --------
        None.
        """

    assert list(sections(Child).items()) == [
        ("", "A child."),
        ("Parameters", "a : int\n    From the base.\nb : float\n    Its own,\n    on two lines."),
        ("Attributes", "fitted_ : int\n    From the base."),
        ("Examples", "None."),
    ]


def test_names_load_lazily_and_without_docstrings():
    """Only this package is compiled as by `python -OO`, which would take seconds to compile the libraries too."""
    code = """
import sys
from importlib.machinery import SourceFileLoader
def get_code(loader, name, usual=SourceFileLoader.get_code):
    if name.startswith("sparsebench"):
        return compile(loader.get_source(name), loader.path, "exec", optimize=2)
    return usual(loader, name)
SourceFileLoader.get_code = get_code
import sparsebench
assert not {"numpy", "numba"} & set(sys.modules)
from sparsebench import HadamardGD, SparsePoissonRegressorCV, enet_path
assert enet_path.__doc__ is None
"""
    python("-c", code)


def test_mypy_knows_the_type_of_every_public_name(tmp_path):
    pytest.importorskip("mypy")
    script = tmp_path / "use.py"
    script.write_text("\n".join(["import sparsebench", *(f"reveal_type(sparsebench.{name})" for name in PUBLIC)]))
    # Without the libraries, which take most of mypy's time.
    options = "--no-site-packages", "--follow-imports=silent", f"--cache-dir={tmp_path / 'cache'}"
    types = re.findall(r'Revealed type is "(.*)"', python("-m", "mypy", *options, script))
    assert len(types) == len(PUBLIC)
    assert all(revealed.startswith("def (") for revealed in types)


def test_the_wheel_holds_the_stub(tmp_path):
    pytest.importorskip("setuptools", minversion="77")
    shutil.copytree(ROOT / "sparsebench", tmp_path / "sparsebench", ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, tmp_path)
    python("-c", "from setuptools import build_meta; build_meta.build_wheel('dist')", cwd=tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {"sparsebench/__init__.pyi", "sparsebench/py.typed"} <= set(wheel.namelist())

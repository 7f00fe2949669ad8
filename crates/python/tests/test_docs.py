"""The examples in the docstrings, the manual and examples/ all run."""

import doctest
import re
import subprocess
import sys

import pytest
from conftest import ROOT

import monolayer as ml


def test_docstrings():
    assert doctest.testmod(ml._logistic) == (0, 3)
    assert doctest.testmod(ml._log_link) == (0, 5)
    assert not [name for name in ml.__all__ if re.search("[{}]", getattr(ml, name).__doc__)]


@pytest.mark.parametrize("page", ["python.md", "cluster.md"])
def test_manual(page, tmp_path):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)
    (tmp_path / "page.py").write_text(code, "utf-8")
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, check=True)


def test_linear_probe(tmp_path):
    command = [sys.executable, ROOT / "crates/python/examples/linear_probe.py"]
    output = subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert float(re.search(r"accuracy (\S+)", output)[1]) > 0.95
    assert ml.load(tmp_path / "probe.json").digest_ in output

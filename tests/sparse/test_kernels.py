"""The kernel cache and the thread count, each in a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tastegraph

KERNEL = """
from tastegraph.sparse.kernels import kernel
from tastegraph.sparse.probe_helper import answer

@kernel
def ask():
    return answer()
"""
HELPER = """
from tastegraph.sparse.kernels import helper

@helper
def answer():
    return {}
"""
ASK = "from tastegraph.sparse.probe import ask; print(ask(), sum(ask.stats.cache_hits.values()))"


def run(code, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", code]
    return subprocess.run(command, env=inherited | variables, capture_output=True, text=True, check=True).stdout.split()


@pytest.fixture
def installed(tmp_path):
    """A copy of the package, with a kernel whose helper is in another file."""
    source, folder = Path(tastegraph.__file__).parent, tmp_path / "tastegraph" / "sparse"
    shutil.copytree(source, folder.parent, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "probe.py").write_text(KERNEL)
    (folder / "probe_helper.py").write_text(HELPER.format(1))
    return folder


def test_an_upgrade_that_changes_only_a_helper_recompiles_its_kernel(installed, tmp_path):
    assert [run(ASK, PYTHONPATH=str(tmp_path)) for _ in range(2)] == [["1", "0"], ["1", "1"]]
    (installed / "probe_helper.py").write_text(HELPER.format(2))
    assert run(ASK, PYTHONPATH=str(tmp_path)) == ["2", "0"]


def test_kernels_run_where_no_cache_folder_can_be_made(installed, tmp_path):
    blocked = installed / "__pycache__"
    blocked.touch()  # a file in the way stops even root
    assert run(ASK, PYTHONPATH=str(tmp_path), XDG_CACHE_HOME=str(blocked), HOME=str(blocked)) == ["1", "0"]


def test_the_thread_count_follows_the_setting_or_else_the_usable_cores():
    count = "from tastegraph.sparse.blocks import thread_count; print(thread_count())"
    assert run(count, TASTEGRAPH_THREADS="5") == ["5"]
    assert run(f"import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); {count}") == ["1"]

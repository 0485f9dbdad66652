"""`train --spark` on a real standalone cluster: a master and two workers, all on loopback."""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from shutil import which

import numpy as np
import pytest

from tastegraph.store.versions import load_version
from tests.support.commands import COMMAND, environment
from tests.support.dense import Table
from tests.support.writing import eventually, put_item, rate

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def spark_variables(tmp_path):
    if not os.environ.get("CI") and not (find_spec("pyspark") and which("java")):
        pytest.skip("needs the spark extra and Java")
    return {
        "SPARK_HOME": find_spec("pyspark").submodule_search_locations[0],
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(tmp_path),
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # five short-lived JVMs
    }


@contextmanager
def running(command, variables, log):
    """In a process group of its own, so that a worker's executor ends with it."""
    with log.open("w") as output:
        process = subprocess.Popen(
            command, env=variables, cwd=log.parent, stdout=output, stderr=output, start_new_session=True
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def daemon(kind, variables, log, *arguments):
    program = [f"{variables['SPARK_HOME']}/bin/spark-class", f"org.apache.spark.deploy.{kind.lower()}.{kind}"]
    loopback = ["--host", "127.0.0.1", "--port", "0", "--webui-port", "0"]
    return running([*program, *loopback, *arguments], variables, log)


def tasks_started(work_folder):
    return sum(log.read_text().count("Running task") for log in work_folder.glob("*/*/stderr"))


def test_a_cluster_that_loses_a_worker_trains_the_same_model(database, database_url, cli, spark_variables, tmp_path):
    ratings = Table.random(0, users=100, items=70, events=0).ratings
    rate(database, *((f"u{u}", f"i{i}", ratings[u, i]) for u, i in np.argwhere(ratings > 0)))
    for item in range(70):
        put_item(database, f"i{item}", attributes={"genre": f"g{item % 4}"}, tags=[f"t{item % 5}", f"t{item % 7}"])
    cli("train")
    variables = environment(database_url) | spark_variables

    with ExitStack() as stack:
        stack.enter_context(daemon("Master", variables, log := tmp_path / "master.log"))
        url = eventually(lambda: re.search(r"Starting Spark master at (spark://\S+)", log.read_text()))[1]
        workers = {}
        for folder in tmp_path / "doomed", tmp_path / "spared":
            options = "--cores", "1", "--memory", "1g", "--work-dir", folder, url
            workers[folder.name] = stack.enter_context(
                daemon("Worker", variables, folder.with_suffix(".log"), *options)
            )
        eventually(lambda: log.read_text().count("Registering worker") == 2)
        training = stack.enter_context(running([*COMMAND, "train", "--spark", url], variables, tmp_path / "train.log"))

        eventually(lambda: tasks_started(tmp_path / "doomed") >= 3 or training.poll() is not None)
        os.killpg(workers["doomed"].pid, signal.SIGKILL)
        training.wait(timeout=300)

    output = (tmp_path / "train.log").read_text()
    assert training.returncode == 0, output
    assert "Lost executor" in output
    (_, local), (_, on_spark) = load_version(database, 1), load_version(database, 2)
    assert on_spark.keys() == local.keys()
    for name, expected in local.items():
        np.testing.assert_allclose(on_spark[name], expected, rtol=1e-4, atol=1e-5, err_msg=name)


def test_a_result_larger_than_the_drivers_limit_arrives_in_parts(database_url, spark_variables):
    """Eight megabytes, where one job may return two."""
    program = (
        "import numpy as np; from tastegraph.sparse.spark import spark_blocks\n"
        "with spark_blocks('local[2]') as run_blocks:\n"
        "    assert np.array_equal(np.concatenate(run_blocks(np.arange, 2**20)), np.arange(2**20))"
    )
    limit = {"PYSPARK_SUBMIT_ARGS": "--conf spark.driver.maxResultSize=2m pyspark-shell"}
    variables = environment(database_url) | spark_variables | limit
    done = subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_malformed_master_url_is_named(database_url, spark_variables):
    done = subprocess.run(
        [*COMMAND, "train", "--spark", "nowhere"],
        env=environment(database_url) | spark_variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "Error: Spark did not start at nowhere" in done.stderr
    assert "Traceback" not in done.stderr

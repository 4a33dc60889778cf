"""Starting Spark."""

import logging
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

from py4j.java_gateway import JavaGateway
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from cohortml.engine.class_archive import ClassArchive
from cohortml.engine.settings import SparkSettings
from cohortml.runtime.errors import SettingsError

_EVERYWHERE = {
    # In Spark 4.3, pruning a struct's fields across an explode can lose one and fail the job.
    "spark.sql.optimizer.nestedSchemaPruning.enabled": "false",
    "spark.sql.optimizer.expression.nestedPruning.enabled": "false",
    "spark.app.name": "cohortml",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInWrite": "CORRECTED",
    # A chart can be megabytes: bound batches by size, and keep column buffers small.
    "spark.sql.execution.arrow.maxBytesPerBatch": "32m",
    "spark.sql.parquet.columnarReaderBatchSize": "1024",
    "spark.sql.autoBroadcastJoinThreshold": "32m",
    # Java never compiles a longer method, and interprets it for every row.
    "spark.sql.codegen.hugeMethodLimit": "8000",
    # Notes are then joined where they lie, without a second shuffle or a sort.
    "spark.sql.requireAllClusterKeysForCoPartition": "false",
    "spark.sql.adaptive.maxShuffledHashJoinLocalMapThreshold": "64m",
}
_OWN_DRIVER = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.ui.explainMode": "simple",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.hadoop.fs.permissions.umask-mode": "077",
}
_LOCAL = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.sql.shuffle.partitions": str(8 * (os.cpu_count() or 1)),
    "spark.sql.artifact.isolation.enabled": "false",
    # They guard a stage that is run again after an executor is lost.
    "spark.sql.shuffle.orderIndependentChecksum.enabled": "false",
    "spark.sql.shuffle.orderIndependentChecksum.enableFullRetryOnMismatch": "false",
    # Most columns of the scratch files are ids, on which a dictionary is tried and given up.
    "spark.hadoop.parquet.enable.dictionary": "false",
}
# On a small source, optimising plans and compiling code take longer than they save.
_SMALL = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
}
# With Java's own room for classes, loading Spark's would set off one full collection after another.
_JAVA = ["-XX:+UseParallelGC", "-XX:MetaspaceSize=300m"]
_SMALL_JAVA = ["-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=240m"]
_LARGE_JAVA = [
    # No more than `memory`. A heap that starts small grows by full collections.
    "-XX:InitialRAMPercentage=25",
    # Forty times Java's own: the slow compiler then leaves the planner alone for the row loops.
    "-XX:Tier4InvocationThreshold=200000",
    "-XX:Tier4MinInvocationThreshold=24000",
    "-XX:Tier4CompileThreshold=600000",
    "-XX:Tier4BackEdgeThreshold=1600000",
]


def running_session() -> SparkSession | None:
    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        return None


def start_spark(
    settings: SparkSettings, spill: Path | None = None, small: bool = False
) -> SparkSession:
    """The process's Spark session. `spill` takes its shuffle files, which hold patients' rows."""
    _silence_loggers()
    if session := running_session():
        return session
    if settings.master.startswith("sc://"):
        builder = SparkSession.Builder().remote(settings.master)
        return builder.config(map={**_EVERYWHERE, **settings.config}).getOrCreate()

    logging_file = Path(__file__).with_name("log4j2.properties").as_uri()
    java_options = [f"-Dlog4j2.configurationFile={logging_file}", *_JAVA]
    if archive := None if SparkContext._gateway else ClassArchive.of(_find_java()):
        java_options += archive.java_options()
    config = (
        _EVERYWHERE | _OWN_DRIVER | ({"spark.local.dir": _without_comma(spill)} if spill else {})
    )
    # Executors need this package: by default, in an environment at the driver's own path.
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if settings.is_local:
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ["PYSPARK_PYTHON"] = sys.executable
        config |= _LOCAL | (_SMALL if small else {})
        java_options += _SMALL_JAVA if small else _LARGE_JAVA
    config |= {
        "spark.master": settings.master,
        "spark.driver.memory": settings.memory,
        "spark.driver.extraJavaOptions": " ".join(map(_quoted, java_options)),
    }
    config |= {key: str(value) for key, value in settings.config.items()}
    conf = SparkConf(loadDefaults=False).setAll(list(config.items()))
    if gateway := SparkContext._gateway:
        # A JVM outlives its sessions, and would go on using the first one's folder.
        utilities = getattr(gateway.jvm, "org.apache.spark.util.Utils$")
        getattr(utilities, "MODULE$").clearLocalRootDirs()
    gateway = gateway or _launch_java(conf)
    if archive:
        paths = [gateway.jvm.System.getProperty(f"java.{name}") for name in ("home", "class.path")]
        threading.Thread(target=archive.make, args=paths).start()
    SparkContext(conf=conf, gateway=gateway)
    return SparkSession.Builder().getOrCreate()


def _quoted(option: str) -> str:
    return '"' + option.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _without_comma(folder: Path) -> str:
    """Spark would take a path with a comma for several, all of them outside the project."""
    if "," not in str(folder):
        return str(folder)
    folder.mkdir(exist_ok=True)
    return f"/proc/{os.getpid()}/fd/{os.open(folder, os.O_PATH)}"


def _silence_loggers() -> None:
    # These quote the cell that a failed expression was given.
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        logging.getLogger(name).disabled = True
    # When Java dies, py4j logs the whole chain of errors, partly through the root logger.
    logging.getLogger("py4j").setLevel(logging.CRITICAL)
    logging.getLogger().addFilter(_is_not_py4js)


def _is_not_py4js(record: logging.LogRecord) -> bool:
    return Path(record.pathname).parent.name != "py4j"


def _launch_java(conf: SparkConf) -> JavaGateway:
    # It would overrule the folder inside the project. A cluster's workers keep their own.
    os.environ.pop("SPARK_LOCAL_DIRS", None)
    # Executors' Python inherits these, and a library's warning there could quote a note.
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "umask": 0o077}
    try:
        return launch_gateway(conf, options)
    except PySparkRuntimeError:
        raise SettingsError(
            "Java did not start. Check that `java -version` (or JAVA_HOME's) says 17 or later, "
            "and the settings under [spark]."
        ) from None


def _find_java() -> Path:
    # Where `make` links conda-forge's build, and where it lies in a conda environment.
    beside_python = Path(sys.prefix, "lib", "jvm")
    if (beside_python / "bin" / "java").exists():
        os.environ["JAVA_HOME"] = str(beside_python)
    if "JAVA_HOME" in os.environ:
        return Path(os.environ["JAVA_HOME"], "bin", "java")
    if not (found := shutil.which("java")):
        raise SettingsError(
            "Spark needs Java 17 or later, and none was found. Install it "
            "(Debian, Ubuntu: sudo apt-get install openjdk-17-jre-headless), or set JAVA_HOME."
        )
    return Path(found)

"""Finding a table of a JDBC source, by the driver's own metadata."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cohortml.runtime.errors import SettingsError
from cohortml.sources.settings import SourceSettings


class JdbcTables:
    def __init__(
        self, spark: SparkSession, settings: SourceSettings, project_dir: Path, password: str | None
    ) -> None:
        self._spark, self._schemas = spark, settings.schemas
        # Without a fetch size some drivers hold a whole table in memory.
        self._options = {
            "url": settings.location,
            "fetchsize": "2000",
            "preferTimestampNTZ": "true",
        }
        if settings.location.startswith("jdbc:mariadb:"):
            # Spark puts double quotes around a column's name, which MariaDB would take for text.
            self._options["sessionVariables"] = "sql_mode=ANSI_QUOTES"
        if settings.driver_jar:
            jar = (project_dir / Path(settings.driver_jar).expanduser()).resolve()
            self._options["driver"] = settings.jdbc_options.get("driver") or _driver_class(jar)
            spark.sql(f"ADD JAR '{jar.as_uri()}'")
        self._options |= settings.jdbc_options | ({"password": password} if password else {})

    def find(self, name: str) -> tuple[str, DataFrame] | None:
        listed = self._by_metadata if hasattr(self._spark, "_jvm") else self._by_information_schema
        for schema in self._schemas or [""]:
            prefix = f"{schema}." * bool(schema)
            found = list(listed(schema, name))
            for table in (table for table, in_reach in found if in_reach):
                return prefix + name, self._load(prefix + table)
            # It is in another schema, which a search path or a synonym may still reach.
            if found and not schema:
                with suppress(PySparkException, Py4JError):
                    return name, self._load(name)
        return None

    def _load(self, table: str) -> DataFrame:
        return self._spark.read.format("jdbc").options(**self._options, dbtable=table).load()

    def _by_metadata(self, schema: str, name: str) -> Iterator[tuple[str, bool]]:
        """Each table or view of that name, quoted, and whether it is in the schema."""
        with closing(self._connect()) as connection:
            about = connection.getMetaData()
            *outer, inner = _unquoted(schema).split(".")
            catalog = outer[-1] if outer else connection.getCatalog()
            if not about.supportsSchemasInDataManipulation():
                # What MySQL calls a schema is a catalog to JDBC.
                catalog, inner = inner or catalog, ""
            reached = (
                {inner.lower()} if inner else {(connection.getSchema() or "").lower(), "", "dbo"}
            )
            quote = about.getIdentifierQuoteString().strip()
            for spelling in (name, name.upper(), name.title()):
                with closing(about.getTables(catalog, None, spelling, None)) as rows:
                    while rows.next():
                        owner, table, kind = (rows.getString(at) or "" for at in (2, 3, 4))
                        # An underscore in a pattern matches any character.
                        if table.lower() == name and not re.search("INDEX|SEQUENCE|TYPE", kind):
                            yield f"{quote}{table}{quote}", owner.lower() in reached

    def _connect(self) -> Any:
        """As Spark connects, with its class loader and its ways of logging in."""
        java: Any = self._spark._jvm
        loader = self._spark._jsparkSession.artifactManager().classloader()
        thread = java.Thread.currentThread()
        earlier = thread.getContextClassLoader()
        thread.setContextClassLoader(loader)
        try:
            sql, given = java.org.apache.spark.sql, self._options | {"dbtable": "none"}
            options = sql.execution.datasources.jdbc.JDBCOptions(java.PythonUtils.toScalaMap(given))
            dialect = sql.jdbc.JdbcDialects.get(options.url())
            return dialect.createConnectionFactory(options).apply(-1)
        finally:
            thread.setContextClassLoader(earlier)

    def _by_information_schema(self, schema: str, name: str) -> Iterator[tuple[str, bool]]:
        """Spark Connect has no Java at hand to ask."""
        *outer, inner = schema.split(".")
        tables = self._load(".".join([*outer, "INFORMATION_SCHEMA.TABLES"]))
        named = tables.where(F.lower("table_name") == name).select("table_schema", "table_name")
        for owner, table in named.collect():
            yield table, owner.lower() == _unquoted(inner).lower()


def _unquoted(name: str) -> str:
    return re.sub(r'["`\[\]]', "", name)


def _driver_class(jar: Path) -> str:
    try:
        with zipfile.ZipFile(jar) as archive:
            listed = archive.read("META-INF/services/java.sql.Driver").decode()
        return re.findall(r"^[\w.$]+", listed, re.M)[0]
    except (OSError, LookupError, zipfile.BadZipFile):
        raise SettingsError(
            f"source.driver_jar: {jar} is missing, or names no JDBC driver. Check the path, or "
            "give the driver's class as `driver` in jdbc_options."
        ) from None

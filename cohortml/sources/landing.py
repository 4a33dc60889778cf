"""Landing a source: each table that its layout reads is copied to Parquet."""

import os
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from cohortml.records.event_filter import EventFilter
from cohortml.runtime.errors import DataError
from cohortml.runtime.progress import say
from cohortml.sources.copying import Copier, LandedTable, is_vocabulary
from cohortml.sources.definition import Layout, SourceTable, load_layout
from cohortml.sources.folder import open_folder, opening
from cohortml.sources.named_rows import NamedRows
from cohortml.sources.needed_notes import NeededNotes
from cohortml.sources.parts import Source
from cohortml.sources.settings import PASSWORD_VARIABLE, SourceSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_MOST_LISTED = 40


@dataclass(frozen=True)
class Landed:
    layout: Layout
    shifted_dates: bool
    time_zone: str
    folder: Path
    tables: dict[str, LandedTable] = field(default_factory=dict)
    unread_files: list[str] = field(default_factory=list)

    def unread(self) -> list[str]:
        """Lines for `check`: the columns and files that the source has and no table takes."""
        lists = {f"{name}: columns not read": table.unread for name, table in self.tables.items()}
        lists["Files not read"] = self.unread_files
        return [f"{what}: {', '.join(_first_of(names))}" for what, names in lists.items() if names]


def land(
    settings: SourceSettings,
    project_dir: Path,
    folder: Path,
    *,
    password: str | None = None,
    spark: "Callable[[], SparkSession] | None" = None,
    note_codes: Collection[str] | None = None,
    wanted: EventFilter | None = None,
    earlier: Path | None = None,
    in_executors: bool = False,
) -> Landed:
    """Copy what the layout reads into `folder`, or raise one error that lists every problem.

    `spark` is called only for JDBC and catalog sources, and to copy `in_executors`. Files
    that are as they were when they were landed in `earlier` are not read.

    Given `note_codes`, notes may be limited
    to labelled patients and those with a code that starts with one of them. Given `wanted`, other
    medications and measurements may be left out.
    """
    layout = load_layout(settings.layout, project_dir, settings.attributes)
    shifted = layout.shifted_dates if settings.shifted_dates is None else settings.shifted_dates
    landed = Landed(layout, shifted, settings.time_zone, folder.absolute())
    needed = NeededNotes(note_codes) if note_codes is not None and layout.filter_notes else None
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    named = NamedRows(wanted) if wanted else None
    copier = Copier(settings, shifted, folder.absolute(), needed, named, earlier)
    if in_executors and spark:
        from cohortml.sources.in_executors import copy_in_executors

        copier.elsewhere = lambda copies: copy_in_executors(spark(), copies)
    password = password or os.environ.get(PASSWORD_VARIABLE)
    with _open(settings, layout, project_dir, folder, password, spark) as source:
        for _, tables in groupby(sorted(layout.tables.items(), key=_turn), _turn):
            landed.tables.update(copier.copy(source, dict(tables)))
        landed.unread_files.extend([] if copier.problems else source.unread_files())
    if copier.problems:
        lines = ["The source cannot be read as it is:", *_first_of(copier.problems)]
        raise DataError("\n  ".join(lines))
    if copier.unchanged:
        say(f"Unchanged files, not read again: {copier.unchanged:,}.")
    return landed


def require_source(settings: SourceSettings, project_dir: Path) -> None:
    """Refuses a folder that cannot be opened, for a job to call before it starts Spark."""
    if settings.kind == "folder":
        with opening(root := _root(settings, project_dir)):
            os.scandir(root).close()


def _root(settings: SourceSettings, project_dir: Path) -> Path:
    return project_dir / Path(settings.location).expanduser()


def _turn(named: tuple[str, SourceTable]) -> int:
    """Vocabularies say which drugs and results are needed, and the other tables whose notes."""
    return 0 if is_vocabulary(named[1]) else 2 if named[1].of_kind("note") else 1


def _first_of(items: list[str]) -> list[str]:
    more = len(items) - _MOST_LISTED
    return items[:_MOST_LISTED] + [f"and {more} more"] * (more > 0)


def _open(
    settings: SourceSettings,
    layout: Layout,
    project_dir: Path,
    folder: Path,
    password: str | None,
    spark: "Callable[[], SparkSession] | None",
) -> AbstractContextManager[Source]:
    if settings.kind == "folder":
        return open_folder(_root(settings, project_dir), layout, settings)
    if settings.kind == "postgres":
        from cohortml.sources.postgres import open_postgres

        return open_postgres(settings, password)

    from cohortml.sources.through_spark import open_through_spark

    if spark is None:
        raise ValueError(f"a {settings.kind} source is read through Spark: pass `spark`")
    return open_through_spark(spark(), settings, project_dir, folder, password)

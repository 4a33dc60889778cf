"""The warehouse as flows see it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import pyarrow as pa

from cohortml.runtime.errors import SettingsError, UnavailableError
from cohortml.warehouse import releases, store
from cohortml.warehouse.results import Result
from cohortml.warehouse.settings import WarehouseSettings
from cohortml.warehouse.transaction import Transaction


class Warehouse(ABC):
    """Holds no connection between calls, so there is nothing to close."""

    def __init__(self, settings: WarehouseSettings) -> None:
        self.settings = settings

    def publish(
        self,
        run_id: str,
        flow: str,
        results: Sequence[Result],
        *,
        current: bool = True,
        listed: Collection[str] | None = None,
    ) -> None:
        """Replace the flow's rows for each result's table and subject: all of them, or none.

        With `current` false the rows go to history only. Given `listed`, the flow's rows about
        any other subject (but "") stop being current.
        """
        for result in results:
            result.check()
        with self._transaction() as transaction:
            store.add(transaction, run_id, flow, results, current)
            if current and listed is not None:
                store.retire(transaction, flow, listed)
            releases.adopt(transaction)
            store.prune(transaction, self.settings.history_days)

    def upgrade(self) -> None:
        """Bring what an earlier cohortml published to today's format, as publishing also does."""
        if self.has_results():
            with self._transaction() as transaction:
                releases.adopt(transaction)

    def write_release(self, tables: Mapping[str, pa.Table], release: releases.Release) -> None:
        """Make these tables the whole of schema `release`, and keep them for good."""
        with self._transaction() as transaction:
            releases.adopt(transaction)
            releases.replace(transaction, tables)
            releases.keep(transaction, release)
            self._share_release(transaction)

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> pa.RecordBatchReader:
        """The rows of one statement, which can change nothing. Parameters are $1, $2 and so on."""

    @abstractmethod
    def has_results(self) -> bool:
        """Whether anything was ever published. Until then there is no table to query."""

    @abstractmethod
    def _transaction(self) -> AbstractContextManager[Transaction]:
        """The only writer's transaction, with every declared table in place."""

    @abstractmethod
    def _share_release(self, transaction: Transaction) -> None: ...


def nothing_published() -> UnavailableError:
    return UnavailableError("The warehouse holds no results yet. Start with `cohortml run`.")


def not_published(reason: str) -> UnavailableError:
    return UnavailableError(f"Could not publish, so the last results stay: {reason}")


def unfit_value() -> SettingsError:
    """In place of the database's own message, which would quote the cell."""
    return SettingsError(
        "The query failed: a cell or a parameter does not suit a cast, a comparison or a "
        "function, or a parameter is missing. Check the types, and that text is in single quotes."
    )

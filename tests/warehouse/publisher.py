"""What other processes do in the crash tests."""

import itertools
import resource

import pyarrow as pa

from cohortml.runtime.errors import UnavailableError
from cohortml.warehouse.connect import Result

ROWS = 20_000


def results():
    patients = pa.table({"patient_id": pa.arange(0, ROWS).cast(pa.string())})
    return [Result("cohort", "asd", patients), Result("cohort_probabilities", "asd", patients)]


def publish_for_ever(warehouse, name, started):
    started.send(True)
    for number in itertools.count():
        warehouse.publish(f"{name}-{number}", "surveillance", results())


def publish_three(warehouse, name):
    for number in range(3):
        warehouse.publish(f"{name}-{number}", "surveillance", results())


def publish_with_room_for(warehouse, size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    try:
        warehouse.publish("cramped", "surveillance", results())
    except UnavailableError as error:
        raise SystemExit(error.exit_code) from None

"""What validation makes of a category's spelling, without Spark."""

from cohortml.records.values import recognised_value, unmapped_value


def documented_value(column, written):
    return recognised_value(column, written) or unmapped_value(column)

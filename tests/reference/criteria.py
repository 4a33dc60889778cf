"""Criteria by brute force, straight from the keys of a definition. An event is a dict."""

from itertools import combinations, pairwise, product


def days_met(criterion, events, counted=None):
    """Every day that completes the criterion. Exclusions see all `events`, whatever is `counted`."""
    counted = events if counted is None else counted
    if any(days_met(excluded, events) for excluded in criterion.get("none", [])):
        return set()
    if types := criterion.get("encounter_types"):
        counted = [event for event in counted if event["encounter_type"] in types]
    within = criterion.get("within_days", 10**9)
    if "all" in criterion:
        choices = product(*(days_met(part, events, counted) for part in criterion["all"]))
        return {max(days) for days in choices if (max(days) - min(days)).days <= within}
    if "any" in criterion:
        days = {day for part in criterion["any"] for day in days_met(part, events, counted)}
    else:
        days = {event["date"] for event in counted if matches(criterion, event)}
    return {
        series[-1]
        for series in combinations(sorted(days), criterion.get("at_least", 1))
        if (series[-1] - series[0]).days <= within
        and all((b - a).days >= criterion.get("days_apart", 0) for a, b in pairwise(series))
    }


def matches(criterion, event):
    if criterion["codes"] not in event["sets"]:
        return False
    if "unit" not in criterion:
        return True
    low, high = criterion.get("min_value", -1e9), criterion.get("max_value", 1e9)
    return event["unit"] == criterion["unit"] and low <= event["value"] <= high

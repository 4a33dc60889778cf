from cohortml.quality.findings import Finding, lesser_counts


def found(severity, passed=False):
    return Finding("codes", "rule", "what is wrong", severity, 100, 0 if passed else 5, passed)


def test_skipped_rows_are_not_called_warnings():
    findings = [found("skipped"), found("skipped"), found("error"), found("warning", passed=True)]
    assert lesser_counts(findings) == ["Reasons for skipping rows: 2."]
    assert lesser_counts([*findings, found("warning")]) == [
        "Data-quality warnings: 1.",
        "Reasons for skipping rows: 2.",
    ]
    assert lesser_counts(findings[2:]) == []

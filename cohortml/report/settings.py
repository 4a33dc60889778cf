from cohortml.config.strict import Section


class ReportSettings(Section):
    # Whose patients these are, as the report's heading should say it.
    source_name: str | None = None

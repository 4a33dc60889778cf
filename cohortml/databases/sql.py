"""Names, addresses and SQL for databases. Nothing here loads a driver."""

import re
from importlib.resources import files

_PASSWORD = re.compile(
    r"://[^/@:;]*:(?!\d+[/;?])[^@]*@|[?&;:]\s*(ssl)?(password|pwd)\s*=|:thin:[^@]+/", re.I
)


def read_sql(name: str) -> str:
    """The text of sql/<name>.sql."""
    return files("cohortml.sql").joinpath(f"{name}.sql").read_text(encoding="utf-8")


def quoted(name: str) -> str:
    """`name` as an identifier, in PostgreSQL or DuckDB."""
    return '"' + name.replace('"', '""') + '"'


def is_postgres(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://"))


def refuse_password(url: str, variable: str) -> str:
    """Settings are kept, shared and shown, so they may hold no password."""
    if _PASSWORD.search(url):
        raise ValueError(
            f"take the password out, and put it in the environment as {variable}, "
            "or in a Prefect secret that `password_secret` names"
        )
    return url

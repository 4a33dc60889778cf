"""Passwords that are kept on a Prefect server."""

from cohortml.runtime.errors import SettingsError


def password(secret: str | None) -> str | None:
    """The value of the Prefect secret of that name."""
    if secret is None:
        return None
    from prefect.blocks.system import Secret

    try:
        return str(Secret.load(secret, _sync=True).get())  # type: ignore[call-arg, union-attr]
    except ValueError:
        raise SettingsError(f"The Prefect server has no secret named '{secret}'.") from None

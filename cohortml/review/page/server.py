"""Running the review page."""

import socket
import ssl
from collections.abc import Callable
from dataclasses import replace

import uvicorn

from cohortml.review.page.address import Address
from cohortml.review.page.app import create_app
from cohortml.review.page.site import Site
from cohortml.runtime.errors import SettingsError, UnavailableError


def serve(site: Site, address: Address, on_ready: Callable[[str], None]) -> None:
    """Until it is interrupted. `on_ready` gets the page's origin. Port 0 takes a free port."""
    try:
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        listener = socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        raise UnavailableError(
            f"Cannot listen on {address.host}, port {address.port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from None
    with listener:
        address = replace(address, port=listener.getsockname()[1])
        config = uvicorn.Config(
            create_app(site, address),
            # Its logs would hold reviewers' links, and its tracebacks perhaps a note.
            access_log=False,
            log_level="critical",
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=5,
            ssl_certfile=address.certificate,
            ssl_keyfile=address.key,
        )
        try:
            config.load()
        except (OSError, ssl.SSLError):
            raise SettingsError(
                "--certificate and --key must be readable PEM files that belong together."
            ) from None
        on_ready(address.origin)
        uvicorn.Server(config).run([listener])

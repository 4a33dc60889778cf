"""Where the review page listens, and by which names it may be reached."""

import ipaddress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from cohortml.runtime.errors import SettingsError

HOST, PORT = "127.0.0.1", 8765
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Address:
    host: str = HOST
    port: int = PORT
    # What reviewers' browsers ask for, if that is not the host and port.
    url: str | None = None
    certificate: Path | None = None
    key: Path | None = None
    # A promise that a proxy in front serves `url` over TLS.
    behind_proxy: bool = False

    def __post_init__(self) -> None:
        if self.key and not self.certificate:
            raise SettingsError("--key goes with --certificate.")
        secure = bool(self.certificate or self.behind_proxy)
        if not (secure or _is_loopback(self.host)):
            raise SettingsError(
                "Beyond loopback, patients' notes need TLS. Give --certificate and --key, or, if "
                "a proxy in front provides it, --behind-proxy and --url."
            )
        if not self.url and (self.behind_proxy or self.host in ("0.0.0.0", "::", "")):
            raise SettingsError("Give the address that reviewers will open: --url https://NAME")
        if self.url and origin_of(self.url).startswith("https:") != secure:
            raise SettingsError(
                "--url starts with https:// if there is --certificate or --behind-proxy, and "
                "with http:// if there is neither."
            )

    @property
    def origin(self) -> str:
        if self.url:
            return origin_of(self.url)
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.certificate else 'http'}://{host}:{self.port}"

    def is_own(self, host_header: str) -> bool:
        """Any port will do, since a tunnel or a proxy may change it."""
        own = {urlsplit(self.origin).hostname, self.host}
        own.update(_LOOPBACK_NAMES if _is_loopback(self.host) else ())
        try:
            return "@" not in host_header and urlsplit(f"//{host_header}").hostname in own
        except ValueError:
            return False


def origin_of(url: str) -> str:
    scheme, _, name = url.strip().lower().rstrip("/").partition("://")
    if scheme not in ("http", "https") or not name or set(name) & set("/?#@ "):
        raise SettingsError("--url is a site with no path, such as https://review.example.org")
    try:
        local = _is_loopback(urlsplit(f"//{name}").hostname or "")
    except ValueError:
        raise SettingsError("--url does not name a host.") from None
    if scheme == "http" and not local:
        raise SettingsError("Beyond loopback, --url must start with https://")
    return f"{scheme}://{name.removesuffix(':443' if scheme == 'https' else ':80')}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

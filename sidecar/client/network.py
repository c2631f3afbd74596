"""The one rule for proxies and certificate authorities, which every client of ours follows."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import ssl

_ADDRESS = (
    r"(?:(?P<scheme>[A-Za-z][\w+]*+)://)?(?:(?P<user>.*)@)?"
    r"(?P<host>\[[0-9A-Fa-f:.]++\]|[^\s/:@\[\]]++)(?::(?P<port>\d{1,5}))?/?"
)
_PORTS = {"http": 80, "https": 443}
_AUTHORITIES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
# What another program needs to reach the network as we do.
VARIABLES = (*_PROXIES, *map(str.lower, _PROXIES), *_AUTHORITIES)

_SYSTEM_SETTING = "the system's {} proxy setting"
_system: dict[str, str] = {}


class UnusableProxy(OSError):
    """The environment names a proxy that we cannot speak to."""


class Proxy(NamedTuple):
    variable: str
    scheme: str
    host: str
    port: int
    authorization: str  # the value of Proxy-Authorization, or empty

    @property
    def url(self) -> str:
        """Without the user and password, so that it can be shown."""
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


def use_system_proxies(addresses: Mapping[str, str]) -> None:
    """Sets the proxy for each scheme that no variable gives one. Hooks do not, since asking the system is slow."""
    global _system
    _system = {_SYSTEM_SETTING.format(scheme): address for scheme, address in addresses.items()}


def proxy_for(url: str, environment: Mapping[str, str] | None = None) -> Proxy | None:
    """The proxy through which to reach `url`, or None to connect directly. Raises `UnusableProxy`."""
    environment = os.environ | _system if environment is None else environment
    scheme, _, rest = url.partition("://")
    scheme = scheme.lower()
    names = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY", _SYSTEM_SETTING.format(scheme))
    variable = next((name for name in names if environment.get(name, "").strip()), None)
    if not variable or scheme not in _PORTS or not (target := re.fullmatch(_ADDRESS, re.split("[/?#]", rest)[0])):
        return None
    host, port = target["host"].strip("[]").lower().rstrip("."), int(target["port"] or _PORTS[scheme])
    exempt = (environment.get("no_proxy") or environment.get("NO_PROXY", "")).lower().replace(",", " ").split()
    if is_loopback(host) or any(_matches(entry, host, port) for entry in exempt):
        return None

    found = re.fullmatch(_ADDRESS, environment[variable].strip())
    remedy = f"set {scheme.upper()}_PROXY to an HTTP proxy, or add {host} to NO_PROXY"
    if not found or int(found["port"] or 0) > 65535:  # not quoted, since it may hold a password
        raise UnusableProxy(f"{variable} is not an address like http://proxy:3128; {remedy}")
    if (kind := (found["scheme"] or "http").lower()) not in _PORTS:
        raise UnusableProxy(f"{variable} names a {kind} proxy, which agentmem cannot use; {remedy}")
    return Proxy(variable, kind, found["host"].strip("[]"), int(found["port"] or _PORTS[kind]), _basic(found["user"]))


def _basic(user: str | None) -> str:
    if not user:
        return ""
    from binascii import b2a_base64

    pair = os.fsencode(user if ":" in user else f"{user}:")
    pair = re.sub(rb"%([0-9A-Fa-f]{2})", lambda escape: bytes([int(escape[1], 16)]), pair)
    return f"Basic {b2a_base64(pair, newline=False).decode()}"


def is_loopback(host: str) -> bool:
    # The usual names come first, to spare a hook the import of `ipaddress`.
    if host in ("127.0.0.1", "localhost", "::1", "0.0.0.0") or host.endswith(".localhost"):
        return True
    if re.fullmatch(r"127(\.\d{1,8}){1,3}", host):
        return True
    return ":" in host and any(_is_in(host, each) for each in ("::/127", "::ffff:127.0.0.0/104"))


def _is_in(host: str, network: str) -> bool:
    import ipaddress

    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False


def _matches(entry: str, host: str, port: int) -> bool:
    """Whether an entry of NO_PROXY covers this host: `*`, a domain, an address or a range, with an optional port."""
    entry = entry.rpartition("://")[2].rstrip("/")
    if found := re.fullmatch(_ADDRESS, entry):
        if int(found["port"] or port) != port:
            return False
        entry = found["host"].strip("[]")
    if entry == "*":
        return True
    if ":" in host or host.replace(".", "").isdecimal():
        return _is_in(host, entry)
    return f".{host}".endswith(f".{entry.lstrip('*').strip('.')}")


def tls_context() -> "ssl.SSLContext":
    """Trusts the system's authorities, and those that the usual variables name."""
    return _context(frozenset(_authorities()))


@cache  # a bundle takes tens of milliseconds to load
def _context(paths: frozenset[str]) -> "ssl.SSLContext":
    import ssl

    defaults = ssl.get_default_verify_paths()
    if sys.platform in ("darwin", "win32") or not (defaults.cafile or defaults.capath):
        import truststore  # OpenSSL alone does not find the system's store here

        context: ssl.SSLContext = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_default_certs()
        paths -= {os.path.realpath(defaults.cafile or "")}
    for path in paths:
        _load(context, path)  # a variable left over from another tool must not stop a good call
    return context


def _authorities() -> dict[str, str]:
    """Each file or folder of authorities, with a variable that names it. Several often name the same bundle."""
    return {
        os.path.realpath(path): variable
        for variable in _AUTHORITIES
        for path in os.environ.get(variable, "").split(os.pathsep if variable == "SSL_CERT_DIR" else "\0")
        if path
    }


def _load(context: "ssl.SSLContext", path: str) -> bool:
    try:
        context.load_verify_locations(*((None, path) if os.path.isdir(path) else (path, None)))
    except OSError:
        return False
    return True


def route(url: str | None) -> str:
    """Words to put after an address in an error: the proxy that leads there, if any."""
    with suppress(UnusableProxy):
        if proxy := proxy_for(url or ""):
            return f" through the proxy {proxy.url} in {proxy.variable}"
    return ""


def advice(error: BaseException | None) -> str:
    """What to set, if a proxy setting or a certificate caused this error. Otherwise empty."""
    ssl = sys.modules.get("ssl")  # slow to import, and if nothing has imported it, no certificate was checked
    while error:
        if isinstance(error, UnusableProxy):
            return str(error)
        if ssl and isinstance(error, ssl.SSLCertVerificationError):
            trial = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            unreadable = [variable for path, variable in _authorities().items() if not _load(trial, path)]
            return (
                f"the certificate is not trusted: {getattr(error, 'verify_message', error)}; "
                "for a private authority, set SSL_CERT_FILE to its PEM file"
                + "".join(f"; no certificate can be read from {variable}" for variable in unreadable)
            )
        error = error.__cause__ or error.__context__
    return ""

"""Stream addresses as people type them, with passwords that are not escaped."""

import re
from urllib.parse import quote

_PORT = r"(?::\d+)"
# Unlike a user name, it has a dot or brackets.
_SURE_HOST = r"(?:localhost|[\w-]+(?:\.[\w-]+)+|\[[\w:.%]+\])"
_NO_LOGIN = re.compile(rf"(?:{_SURE_HOST}{_PORT}|[\w.-]+|{_SURE_HOST})[/?]")
_LOGIN = re.compile(rf"(.*)@((?:{_SURE_HOST}|[\w-]+){_PORT}?(?:[/?].*)?)", re.DOTALL)


def _split(url: str) -> tuple[str, str, str]:
    """The scheme, the login, and the rest from the host on. `urlsplit` stops inside a password."""
    scheme, _, rest = url.partition("://")
    if _NO_LOGIN.match(rest):
        return scheme, "", rest
    found = _LOGIN.fullmatch(rest)
    login, rest = found.groups() if found else rest.rpartition("@")[::2]
    return scheme, login, rest


def escaped(url: str) -> str:
    """The address with its login percent-encoded. Escapes that it already has stay."""
    scheme, login, rest = _split(url)
    if not login:
        return url
    return f"{scheme}://{quote(login, safe='%:!$&()*+,;=', errors='surrogateescape')}@{rest}"


def public_name(url: str) -> str:
    """The scheme, host and port. Some cameras take their password in the path or the query."""
    scheme, login, rest = _split(url)
    host = re.split("[/?#]", rest)[0]
    if "@" in rest and not login:
        # What looks like a port may be the start of a password.
        host = re.sub(f"{_PORT}$", "", host)
    return f"{scheme}://{host}"

"""Database URLs: what to connect to, and what may be said about it. The password is never part of the latter."""

import re
from urllib.parse import quote

import sqlalchemy as sa

from forensics.config.errors import ForensicsError

# An app's own URL may name any driver, async ones too. The database is the same through ours.
_DRIVERS = {
    "postgresql": "postgresql+psycopg",
    "postgres": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
}
_CONNECT_TIMEOUT_S = "15"
_SECRET_OPTION = re.compile("pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)


def parse_url(source: str) -> sa.URL:
    try:
        url = sa.make_url(source.strip())
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # An @ in the password would push the rest of it into the host's name, and so into an error.
    if url is None or (url.host and "@" in f"{url.host}{url.database}{url.query.keys()}"):
        raise ForensicsError(
            "The database URL cannot be read. Write it like postgresql://USER:PASSWORD@HOST:5432/DATABASE, "
            "with %40 for any @ in the password."
        )
    if driver := _DRIVERS.get(url.get_backend_name()):
        return url.set(drivername=driver, query={"connect_timeout": _CONNECT_TIMEOUT_S, **url.query})
    return url


def public_name(url: sa.URL) -> str:
    return f"{url.database or url.get_backend_name()} on {url.host or 'this machine'}"


def without_secrets(text: str, url: sa.URL) -> str:
    options = [value for key, values in url.normalized_query.items() if _SECRET_OPTION.search(key) for value in values]
    for secret in filter(None, [url.password, *options]):
        text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
    return text


def create_engine(url: sa.URL) -> sa.Engine:
    backend = url.get_backend_name()
    try:
        return sa.create_engine(url, poolclass=sa.NullPool)
    except (ImportError, sa.exc.NoSuchModuleError):
        if backend in _DRIVERS:
            cure = f"pip install 'conversation-forensics[{backend}]'"
            raise ForensicsError(f"Reading from {backend} needs the `{backend}` extra: {cure}") from None
        raise ForensicsError(
            f"No driver for {url.drivername}:// is installed. Install its SQLAlchemy driver, or export as CSV."
        ) from None

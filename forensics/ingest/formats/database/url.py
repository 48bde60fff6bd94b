"""Database URLs: what to connect to, and what may be said about it. The password is never part of the latter."""

import re
from urllib.parse import quote

import sqlalchemy as sa

from forensics.config.errors import ForensicsError, missing_extra
from forensics.ingest.formats.database.url_options import mysql_options, postgresql_options

# An app's own URL may name any driver, async ones too. The database is the same through ours.
_DRIVERS = {
    "postgresql": "postgresql+psycopg",
    "postgres": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
}
_CONNECT_TIMEOUT_S = "15"
# What is copied along with a URL, from a .env file or a provider's "connect" page.
_WRAPPING = re.compile(r"""\s*(?:(?:export +)?\w+ *= *|psql +)?(["']?)(?:jdbc:)?(\w[\w+]*://.*?)\1;?\s*""", re.DOTALL)
_SCHEMA_OPTIONS = ("schema", "currentSchema", "search_path")
_SECRET_OPTION = re.compile("pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)


def parse_url(source: str) -> sa.URL:
    try:
        url = sa.make_url(wrapped[2] if (wrapped := _WRAPPING.fullmatch(source)) else source)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # An @ in the password would push the rest of it into the host's name, and so into an error.
    if url is None or (url.host and "@" in f"{url.host}{url.database}{url.query.keys()}"):
        raise ForensicsError(
            "The database URL cannot be read. Write it like postgresql://USER:PASSWORD@HOST:5432/DATABASE, "
            "with %40 for any @ in the password."
        )
    if url.get_backend_name() == "prisma":
        raise ForensicsError("This URL leads to Prisma Accelerate and not to the database. Give its direct URL.")
    if url.password == "[YOUR-PASSWORD]":
        raise ForensicsError("The URL still says [YOUR-PASSWORD]. Put the database's password there, without brackets.")
    return url.set(drivername=_DRIVERS.get(url.get_backend_name(), url.drivername))


def named_schema(url: sa.URL) -> str | None:
    """The PostgreSQL schema in which the app keeps its tables."""
    named = (value for option in _SCHEMA_OPTIONS for value in url.normalized_query.get(option, ()))
    return next(named, "").partition(",")[0].strip() or None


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
        if backend not in _DRIVERS:
            return sa.create_engine(url, poolclass=sa.NullPool)
        given = {name: tuple(values) for name, values in url.normalized_query.items() if name not in _SCHEMA_OPTIONS}
        # A pooler such as PgBouncer may send each transaction to another session, which lacks a prepared statement.
        options, arguments = (
            mysql_options(given) if backend == "mysql" else (postgresql_options(given), {"prepare_threshold": None})
        )
        query = {name: values if values[1:] else values[0] for name, values in options.items()}
        url = url.set(query={"connect_timeout": _CONNECT_TIMEOUT_S, **query})
        return sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)
    except (ImportError, sa.exc.NoSuchModuleError):
        raise _no_driver(url) from None
    except (ValueError, sa.exc.ArgumentError):
        raise ForensicsError("An option of the database URL has a value that cannot be read. Check them.") from None


def _no_driver(url: sa.URL) -> ForensicsError:
    if (backend := url.get_backend_name()) in _DRIVERS:
        return missing_extra(f"Reading from {backend}", backend)
    return ForensicsError(
        f"No driver for {url.drivername}:// is installed. Install its SQLAlchemy driver, or export as CSV."
    )

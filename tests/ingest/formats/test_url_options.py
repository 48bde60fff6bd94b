"""Database URLs as hosting services hand them out."""

import ssl

import pytest

from forensics.config.errors import ForensicsError
from forensics.ingest.formats.database.url import named_schema, parse_url
from forensics.ingest.formats.database.url_options import mysql_options, postgresql_options


def given(query):
    return {name: tuple(values) for name, values in parse_url(f"mysql://db/app?{query}").normalized_query.items()}


@pytest.mark.parametrize(
    ("query", "mode"),
    [
        ("pgbouncer=true&connection_limit=1&pool_timeout=0", None),
        ("sslmode=require&pgbouncer=true", "require"),
        ("ssl=true", "require"),
        ("ssl-mode=REQUIRED", "require"),
        ("sslaccept=strict", "verify-full"),
        ("sslmode=disable&ssl=true", "require"),
    ],
)
def test_postgresql_keeps_the_strictest_tls_and_drops_pool_settings(query, mode):
    options = postgresql_options(given(query))
    options.pop("sslrootcert", None)
    assert options == ({"sslmode": (mode,)} if mode else {})


@pytest.mark.parametrize(
    ("query", "checks_certificate", "checks_host"),
    [
        ("sslaccept=strict", True, True),
        ('ssl={"rejectUnauthorized":true}', True, True),
        ("ssl-mode=VERIFY_CA", True, False),
        ("ssl-mode=REQUIRED&connection_limit=5", False, False),
    ],
)
def test_mysql_never_drops_tls(query, checks_certificate, checks_host):
    options, arguments = mysql_options(given(query))
    context = arguments["ssl"]
    assert options == {}
    assert (context.verify_mode == ssl.CERT_REQUIRED, context.check_hostname) == (checks_certificate, checks_host)


@pytest.mark.parametrize("query", ["sslmod=require", "ssl=perhaps"])
@pytest.mark.parametrize("options", [postgresql_options, mysql_options])
def test_what_may_be_a_misspelt_wish_for_tls_is_refused(options, query):
    with pytest.raises(ForensicsError, match="sslmode=verify-full"):
        options(given(query))


def test_a_line_of_an_env_file_names_its_schema():
    url = parse_url('DATABASE_URL="postgresql://app:secret@db:6543/shop?schema=chat&pgbouncer=true"')
    assert (url.database, named_schema(url)) == ("shop", "chat")

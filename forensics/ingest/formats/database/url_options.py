"""The options of a URL, as Prisma, JDBC, Node and hosting services spell them, turned into our drivers' own."""

import json
import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from forensics.config.errors import ForensicsError
from forensics.ingest.fields.names import squashed

# They tune an app's pool or its driver, and say nothing about where to connect or how safely.
_HARMLESS = {
    *("pgbouncer", "supa", "connectionlimit", "pooltimeout", "sockettimeout", "statementcachesize"),
    *("preparedstatementcachesize", "pool", "maxconnectionlifetime", "maxidleconnectionlifetime", "poolmode"),
    *("poolsize", "poolmaxconns", "poolminconns", "maxoverflow", "poolrecycle", "poolpreping", "preparethreshold"),
    *("preparedstatements", "uselibpqcompat", "statementtimeout", "timeout", "reconnect", "autoreconnect", "timezone"),
    *("servertimezone", "parsetime", "loc", "encoding", "characterencoding", "useunicode", "collation"),
    *("zerodatetimebehavior", "allowpublickeyretrieval", "allowmultiqueries", "multiplestatements"),
    *("interpolateparams", "rewritebatchedstatements", "rewritebatchedinserts", "uselegacydatetimecode"),
    *("createdatabaseifnotexist", "workaround", "autocommit", "charset"),
}
_MYSQL_OPTIONS = {
    *("user", "password", "host", "port", "database", "unix_socket", "bind_address", "charset", "connect_timeout"),
    *("read_timeout", "write_timeout", "max_allowed_packet", "read_default_file", "read_default_group", "sql_mode"),
    *("init_command", "program_name", "client_flag", "binary_prefix", "local_infile"),
}
_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")  # weakest first, in libpq's words
_NAMED_MODES = {
    **{squashed(mode): mode for mode in _MODES},
    **dict.fromkeys(("false", "0", "no", "off", "disabled"), "disable"),
    **dict.fromkeys(("true", "1", "yes", "on", "required", "noverify", "skipverify", "trust"), "require"),
    **{"preferred": "prefer", "verifyidentity": "verify-full"},
}
_SWITCHES = {"ssl", "sslmode", "tls", "usessl", "requiressl", "sslrequired"}
_CHECKS = {  # the mode that each asks for when it is true
    "sslverifycert": "verify-ca",
    "verifyservercertificate": "verify-ca",
    "sslverifyidentity": "verify-full",
    "sslcheckhostname": "verify-full",
}
_FILES = {"sslca": "sslrootcert", "sslrootcert": "sslrootcert", "sslcert": "sslcert", "sslkey": "sslkey"}
_MYSQL_TLS = {"sslcapath", "sslcipher", "sslkeypassword"}

Options = dict[str, tuple[str, ...]]


@dataclass
class Tls:
    """Of several options that disagree, the strictest holds."""

    modes: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    skips_host_name: bool = False

    def take(self, option: str, value: str) -> bool:
        """False if the option is not one of those that ask for TLS."""
        name, word = squashed(option), squashed(value)
        if name in _FILES:
            self.files[_FILES[name]] = value
        elif name == "sslaccept" and word in ("strict", "acceptinvalidcerts"):
            self.modes.append("verify-full" if word == "strict" else "require")
        elif name == "ssl" and value.startswith("{"):
            self.modes.append(_node_mode(value))
        elif name in _SWITCHES | _CHECKS.keys() | {"ssldisabled"}:
            if word not in _NAMED_MODES:
                raise ForensicsError(f"The URL's {option}={value[:40]} is not understood. Write sslmode=verify-full.")
            self._switch(name, _NAMED_MODES[word], is_true=word == "true")
        else:
            return False
        return True

    @property
    def mode(self) -> str | None:
        return max(self.modes, key=_MODES.index, default=None)

    def _switch(self, name: str, mode: str, is_true: bool) -> None:
        if name == "ssldisabled":
            self.modes.append("require" if mode == "disable" else "disable")
        elif name not in _CHECKS:
            # Go's tls=true checks the certificate.
            self.modes.append("verify-full" if name == "tls" and is_true else mode)
        elif mode != "disable":
            self.modes.append(_CHECKS[name])
        else:
            self.skips_host_name |= _CHECKS[name] == "verify-full"


def postgresql_options(given: Options) -> Options:
    from psycopg import pq

    tls, options = _sorted_out(given, {option.keyword.decode() for option in pq.Conninfo.get_defaults()})
    if "sslcert" in tls.files and "sslaccept" in given and "sslkey" not in tls.files:
        tls.files["sslrootcert"] = tls.files.pop("sslcert")  # Prisma's name for it
    if tls.mode:
        options["sslmode"] = (tls.mode,)
    if tls.mode == "verify-full" and tls.files.get("sslrootcert", "system") == "system" and _lacks_own_roots():
        # The libpq that comes with psycopg does not know where this system keeps its certificates.
        tls.files["sslrootcert"] = ssl.get_default_verify_paths().cafile or "system"
    return options | {name: (path,) for name, path in tls.files.items()}


def mysql_options(given: Options) -> tuple[Options, dict[str, Any]]:
    """Those that stay in the URL, and those that go straight to the driver."""
    given = {"unix_socket" if name in ("socket", "socketPath") else name: value for name, value in given.items()}
    tls, options = _sorted_out(given, _MYSQL_OPTIONS | _MYSQL_TLS)
    more = {name: options.pop(name)[-1] for name in _MYSQL_TLS & options.keys()}
    authority, key = tls.files.get("sslrootcert"), tls.files.get("sslkey")
    certificate = tls.files.get("sslcert")
    if certificate and not authority and not key and "ssl_cert" not in given:
        authority, certificate = certificate, None  # Prisma's name for it
    has_authority = bool(authority or more.get("sslcapath"))
    implied = "verify-ca" if tls.skips_host_name or tls.modes else "verify-full"
    modes = [*tls.modes, *([implied] if has_authority else []), *(["require"] if certificate or more else [])]
    mode = Tls(modes).mode or "prefer"
    if mode in ("disable", "allow", "prefer"):
        return options, {"ssl_disabled": mode == "disable"}
    try:
        context = ssl.create_default_context(cafile=authority, capath=more.get("sslcapath"))
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # which MySQL's own certificates fail
        context.check_hostname = mode == "verify-full"
        context.verify_mode = ssl.CERT_NONE if mode == "require" else ssl.CERT_REQUIRED
        if certificate:
            context.load_cert_chain(certificate, key, more.get("sslkeypassword", ""))
        if "sslcipher" in more:
            context.set_ciphers(more["sslcipher"])
    except OSError as error:
        raise ForensicsError(f"Cannot use the URL's TLS certificate or key: {error}. Check their paths.") from None
    return options, {"ssl": context}


def _sorted_out(given: Options, known: set[str]) -> tuple[Tls, Options]:
    """An unknown option is refused, since it may be a misspelt or a new way to ask for TLS."""
    tls, options = Tls(), {}
    spellings = {squashed(name): name for name in known}
    for option, values in given.items():
        if all(tls.take(option, value) for value in values):
            continue
        if name := spellings.get(squashed(option)):
            options[name] = values
        elif squashed(option) not in _HARMLESS:
            raise ForensicsError(
                f"The URL's option {option[:40]!r} is not known. Leave it out, or if it asks for TLS, write "
                "sslmode=verify-full, with sslrootcert, sslcert and sslkey for any PEM files."
            )
    return tls, options


def _node_mode(value: str) -> str:
    """PlanetScale gives Node apps ssl={"rejectUnauthorized":true}."""
    try:
        settings = json.loads(value)
    except ValueError:
        settings = None
    if settings is None or settings.keys() - {"rejectUnauthorized"}:
        raise ForensicsError("The URL's ssl option is not understood. Write sslmode=verify-full.")
    return "require" if settings.get("rejectUnauthorized") is False else "verify-full"


def _lacks_own_roots() -> bool:
    return "PGSSLROOTCERT" not in os.environ and not (Path.home() / ".postgresql" / "root.crt").exists()

"""The installed checks."""

from functools import cache

from forensics.checks.check import Check
from forensics.config.errors import ForensicsError
from forensics.config.plugins import installed
from forensics.config.vocabulary import SEVERITIES


@cache
def all_checks() -> dict[str, Check]:
    """By kind, worst first."""
    found: dict[str, Check] = {}
    for check in installed("forensics.checks", Check):
        if found.setdefault(check.kind, check) is not check:
            raise ForensicsError(f"Two installed checks are named {check.kind}. Rename or uninstall one.")
    ranked = sorted(found.values(), key=lambda check: (SEVERITIES.index(check.severity), check.rank, check.kind))
    return {check.kind: check for check in ranked}

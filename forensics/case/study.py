"""What each part of `Analysis` is made from."""

from dataclasses import dataclass

from forensics.case.case import Case
from forensics.config.selection import Selection
from forensics.config.settings import Rules


@dataclass(frozen=True)
class Study:
    case: Case
    rules: Rules
    selection: Selection

"""The Findings page's filters, held in the address."""

from collections.abc import Mapping
from dataclasses import dataclass

import streamlit as st

from forensics.analysis import Analysis
from forensics.config.errors import NoEvidenceError
from forensics.config.vocabulary import GRADES
from forensics.results import FindingSet
from forensics.ui.shell.address import parameter, set_parameters
from forensics.ui.widgets.markup import notice

_VERDICTS = {"open": "Not reviewed", "confirmed": "Confirmed", "dismissed": "Dismissed", "all": "All, dismissed too"}


@dataclass(frozen=True)
class Filters:
    kind: str | None
    grade: str | None
    verdict: str | None
    # Not `user`, which follows a person from page to page and would hide findings unasked.
    of: str | None

    @classmethod
    def from_address(cls, analysis: Analysis) -> "Filters":
        allowed = {"kind": analysis.kinds, "grade": GRADES, "verdict": _VERDICTS}
        for name, values in allowed.items():
            if (value := parameter(name)) is not None and value not in values:
                notice(f"The link's {name}, {value[:60]!r}, is not known, so that filter is off.", "warning")
                set_parameters(**{name: None})
        return cls(parameter("kind"), parameter("grade"), parameter("verdict"), parameter("of") or None)

    def narrow(self, findings: FindingSet) -> FindingSet:
        """All but the user, who is part of the analysis."""
        if self.verdict in ("dismissed", "all"):
            findings = findings.including_dismissed()
        if self.verdict not in (None, "all"):
            findings = findings.where(verdict=[None if self.verdict == "open" else self.verdict])
        return findings.where(**{name: [value] for name in ("kind", "grade") if (value := getattr(self, name))})

    def of_user(self, analysis: Analysis) -> Analysis:
        """Part of an id is enough, if only one user has it."""
        if self.of is None:
            return analysis
        users = analysis.reader.users(self.of)["user_id"].unique(maintain_order=True).to_list()
        if not users:
            raise NoEvidenceError(f"No user has {self.of[:60]!r} in their id. Change or clear the User filter.")
        if self.of not in users and len(users) > 1:
            raise NoEvidenceError(f"Several users have that in their id, such as {users[0]} and {users[1]}. Type more.")
        return analysis.changed(user=users[0])

    def show(self, analysis: Analysis) -> None:
        kind, grade, verdict, user = st.columns([3, 2, 2, 2])
        with kind:
            _choice("Kind", "Every kind", self.kind, {name: check.title for name, check in analysis.kinds.items()})
        with grade:
            _choice("Grade", "Every grade", self.grade, {name: name.capitalize() for name in GRADES})
        with verdict:
            _choice("Verdict", "Not dismissed", self.verdict, _VERDICTS)
        st.session_state["filter_of"] = self.of or ""
        user.text_input("User", key="filter_of", placeholder="Every user", on_change=_write_back, args=("of",))


def _choice(label: str, unfiltered: str, value: str | None, options: Mapping[str, str]) -> None:
    name, spelled = label.lower(), {"": unfiltered, **options}
    st.session_state[f"filter_{name}"] = value or ""
    st.selectbox(
        label, list(spelled), format_func=spelled.__getitem__, key=f"filter_{name}", on_change=_write_back, args=(name,)
    )


def _write_back(name: str) -> None:
    set_parameters(**{name: st.session_state[f"filter_{name}"] or None, "part": None})

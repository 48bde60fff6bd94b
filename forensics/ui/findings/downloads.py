"""Download buttons for the findings, and for one finding's regression test."""

import io
from collections.abc import Callable
from functools import partial

import streamlit as st

from forensics.analysis import Analysis
from forensics.results import FindingSet, Format
from forensics.ui.shell import linked
from forensics.ui.widgets.download import download

_FILES: dict[Format, tuple[str, str]] = {
    "html": ("Report (HTML)", "report.html"),
    "csv": ("CSV", "findings.csv"),
    "json": ("JSON", "findings.json"),
    "markdown": ("Markdown", "findings.md"),
    "parquet": ("Parquet", "findings.parquet"),
}


def download_menu(analysis: Analysis, narrow: Callable[[FindingSet], FindingSet], what: str) -> None:
    with st.popover("Export", icon=":material/download:"):
        st.caption(f"{what}, with verdicts, settings and source hashes.")
        redact = linked.switch(
            "Redact", "redact", help="Leaves out all text and notes, and replaces ids with pseudonyms."
        )

        def exported(format: Format) -> bytes:
            digest = analysis.exporter.digest(narrow(analysis.scan()), redact=redact)
            analysis.exporter.write(digest, format, out := io.BytesIO())
            return out.getvalue()

        for format, (label, name) in _FILES.items():
            download(
                label,
                partial(exported, format),
                f"redacted-{name}" if redact else name,
                key=f"download_{format}",
                icon=None,
                type="primary" if format == "html" else "secondary",
                width="stretch",
            )


def probe_downloads(analysis: Analysis, finding: FindingSet) -> None:
    """Shows nothing unless the finding cites a bad reply."""
    if not (probes := analysis.replays.probes(finding, limit=1, mined_limit=0)):
        return
    st.subheader("Regression test", anchor=False)
    st.caption("This turn with its context, and a check that fails on the bad reply. It holds the conversation's text.")
    with st.container(horizontal=True):
        for label, format, name in (
            ("For promptfoo", "promptfoo", "probes.yaml"),
            ("For Inspect AI", "inspect", "probes.jsonl"),
        ):
            download(label, partial(analysis.documents.probes, probes, format), name)

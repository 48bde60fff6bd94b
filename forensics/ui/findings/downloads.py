"""Download buttons for the findings, and for one finding's regression test."""

import io
from collections.abc import Callable
from functools import partial

import streamlit as st

from forensics.analysis import Analysis
from forensics.results import FindingSet, Format

_FILES: dict[Format, tuple[str, str, str]] = {
    "html": ("Report (HTML)", "report.html", "text/html"),
    "csv": ("CSV", "findings.csv", "text/csv"),
    "json": ("JSON", "findings.json", "application/json"),
    "markdown": ("Markdown", "findings.md", "text/markdown"),
    "parquet": ("Parquet", "findings.parquet", "application/vnd.apache.parquet"),
}


def download_menu(analysis: Analysis, narrow: Callable[[FindingSet], FindingSet]) -> None:
    with st.popover("Export", icon=":material/download:"):
        st.caption("The findings that the filters leave, with verdicts, settings and source hashes.")
        redact = st.toggle("Redact", help="Leaves out all text and notes, and replaces ids with pseudonyms.")

        def exported(format: Format) -> bytes:
            # Read at the click, so that it has the verdicts that others gave since the page was drawn.
            digest = analysis.exporter.digest(narrow(analysis.scan()), redact=redact)
            analysis.exporter.write(digest, format, out := io.BytesIO())
            return out.getvalue()

        for format, (label, name, mime) in _FILES.items():
            st.download_button(
                label,
                partial(exported, format),
                f"redacted-{name}" if redact else name,
                mime,
                key=f"download_{format}",
                on_click="ignore",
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
            content = analysis.documents.probes(probes, format)
            st.download_button(label, content, name, on_click="ignore", icon=":material/download:")

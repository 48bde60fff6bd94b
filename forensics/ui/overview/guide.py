"""A sample's guided path: the complaint, and links that lead from it to the cause."""

import tomllib
from pathlib import Path

import streamlit as st
from markupsafe import Markup
from pydantic import BaseModel

from forensics.library import samples
from forensics.ui.shell.address import parameter
from forensics.ui.widgets.markup import link, muted, show


class Step(BaseModel):
    text: str
    page: str
    query: dict[str, str] = {}


class Guide(BaseModel):
    title: str
    complaint: str
    steps: list[Step]


def read_guide(sample: Path) -> Guide:
    return Guide.model_validate(tomllib.loads((sample / "guide.toml").read_text("utf-8")))


def show_guide() -> None:
    """Shows nothing unless the open case is a sample."""
    sample = samples().get(parameter("case") or "")
    if sample is None:
        return
    guide = read_guide(sample)
    steps = Markup("").join(
        Markup("<li style='margin:0;font-size:inherit'>{}</li>").format(link(s.text, s.page, **s.query))
        for s in guide.steps
    )
    with st.container(border=True, key="guide"):
        complaint, path = st.columns([2, 3], gap="medium")
        with complaint:
            show(
                muted("A synthetic sample"), Markup("<br><b>{}</b><br><i>“{}”</i>").format(guide.title, guide.complaint)
            )
        with path:
            show(
                muted("From the complaint to the cause"),
                Markup("<ol style='margin:0;padding-left:1.1rem;font-size:inherit'>{}</ol>").format(steps),
            )

"""A sample's story, and the link to its explanation."""

import tomllib
from pathlib import Path

import streamlit as st
from markupsafe import Markup
from pydantic import BaseModel

from forensics.library import samples
from forensics.ui.shell.address import parameter
from forensics.ui.widgets.markup import link, muted, show


class Link(BaseModel):
    text: str
    place: dict[str, str]


class Guide(BaseModel):
    title: str
    complaint: str
    links: list[Link]


def read_guide(sample: Path) -> Guide:
    return Guide.model_validate(tomllib.loads((sample / "guide.toml").read_text("utf-8")))


def show_guide() -> None:
    """Shows nothing unless the open case is a sample."""
    sample = samples().get(parameter("case") or "")
    if sample is None:
        return
    guide = read_guide(sample)
    links = Markup(" · ").join(link(each.text, "explain", **each.place) for each in guide.links)
    with st.container(border=True, key="guide"):
        story = Markup("<b>{}</b> {}<br><i>“{}”</i><br><b>{}</b>")
        show(story.format(guide.title, muted("A synthetic sample"), guide.complaint, links))

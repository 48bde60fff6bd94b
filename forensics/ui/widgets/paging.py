"""Long lists, a page at a time."""

import math

import streamlit as st


def page_offset(total: int, per_page: int, name: str) -> int:
    """Draw the page buttons if they are needed. The total is in the key, so another list starts at its first page."""
    pages = math.ceil(total / per_page)
    return (st.pagination(pages, key=f"page-{name}-{total}") - 1) * per_page if pages > 1 else 0

"""The dashboard. Its pages are in pages/, and listed in forensics/ui/shell/main.py."""

import streamlit as st

from forensics.ui.shell.main import main

# A function, not a script: otherwise a deep link on a fresh server would run its page without the shell.
app = st.App(main)

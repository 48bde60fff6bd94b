"""The dashboard. Its pages are in pages/, and listed in forensics/ui/shell/main.py."""

import streamlit as st

from forensics.ui.shell.main import main

# A function, not a script: otherwise a deep link on a fresh server would run its page without the shell.
# It is defined here, since Streamlit looks for the pages beside its file.
app = st.App(lambda: main())

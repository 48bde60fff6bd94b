"""Parts of an app that disagree on what is current."""

"""Where the dashboard, the samples and the user's cases live."""

import os
from pathlib import Path

from platformdirs import user_data_path


def app_root() -> Path:
    """The folder of app.py: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    bundled = package / "_app"
    return bundled if bundled.is_dir() else package.parent


def sample_folder(name: str) -> Path:
    return app_root() / "sample_data" / name


def home() -> Path:
    chosen = os.environ.get("FORENSICS_HOME")
    return Path(chosen).expanduser() if chosen else user_data_path("conversation-forensics", appauthor=False)

from importlib.util import find_spec
from typing import TYPE_CHECKING

from forensics.cli.options import FILTERS, shared_options
from forensics.config.errors import missing_extra

if TYPE_CHECKING:
    from forensics.analysis import Analysis


@shared_options(without=FILTERS)
def mcp(analysis: "Analysis") -> None:
    """Serve a case to a coding agent, read-only, over the Model Context Protocol on standard input and output."""
    if find_spec("mcp") is None:
        raise missing_extra("This command", "mcp")
    from forensics.cli.mcp_server import build_server

    build_server(analysis).run("stdio")

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from forensics.cli.terminal import inert, warn


def record(
    upstream: Annotated[str, Option(metavar="URL", help="The base URL that the app uses now.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The log, which is appended to.")] = Path(
        "requests.jsonl"
    ),
    port: Annotated[int, Option(min=0, max=65535, help="On 127.0.0.1. With 0, any that is free.")] = 8787,
) -> None:
    """Pass an app's model requests on, and write them to a request log."""
    import asyncio
    import signal
    from contextlib import closing

    from forensics.record.log import RequestLog
    from forensics.record.proxy import parse_upstream, recording

    target = parse_upstream(upstream)

    async def serve(log: RequestLog) -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with recording(target, log, port, warn) as base_url:
            print(f"Set the app's base URL to {base_url}", flush=True)
            _say(f"Passing requests on to {target} and recording them in {output}. Stop with Ctrl+C.")
            await stop.wait()

    with closing(RequestLog(output)) as log:
        asyncio.run(serve(log))
    if log.count:
        _say(f"Recorded {log.count:,} request{'s' * (log.count > 1)}. Next: forensics scan {output}")
    else:
        warn("No request to a model came through. Check that the app uses the base URL above.")


def _say(text: str) -> None:
    print(inert(text), file=sys.stderr)

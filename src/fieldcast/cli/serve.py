"""The commands that run a service: `serve`, and `demo --live`."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from fieldcast.cli.terminal import print_message, print_summary
from fieldcast.data.errors import InputError
from fieldcast.options.live import ServeOptions

if TYPE_CHECKING:
    from fieldcast.service.server import Service


def run_service(
    folder: Path,
    options: ServeOptions,
    as_json: bool,
    feed: Callable[["Service"], None] = lambda _: None,
) -> None:
    try:
        from fieldcast.service.server import serve
    except ModuleNotFoundError as error:
        raise InputError(
            f"The service needs {error.name}. Install it: pip install 'fieldcast[serve]'."
        ) from None

    def announce(service: "Service") -> None:
        print_summary({"url": service.url}, [f"Serving at {service.url}"], as_json)
        feed(service)

    serve(folder, options, print_message, announce)


def run_live_demo(seed: int, port: int, as_json: bool) -> None:
    """Serve the simulated network from a temporary folder, until the user stops it."""

    def feed(service: "Service") -> None:
        from fieldcast.service.simulation import feed_simulation

        print_message("A simulated network sends an hour every two seconds. Ctrl-C stops it.")
        feed_simulation(service.parts, seed)

    with tempfile.TemporaryDirectory() as folder:
        run_service(Path(folder), ServeOptions(port=port, horizon=12, above=50), as_json, feed)

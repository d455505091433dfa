"""Starts the bundled server for a benchmark."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import DEVNULL, PIPE


@contextmanager
def target(binary: str, transport: str, *switches: str) -> Iterator[list[str]]:
    """The arguments that name it as the server to test."""
    serve = [binary, "serve", "--transport", transport, *switches]
    if transport == "stdio":
        yield ["--", *serve]
        return
    with subprocess.Popen(serve, stdout=PIPE, stderr=DEVNULL, text=True, start_new_session=True) as server:
        try:
            yield ["--url", server.stdout.readline().strip()]
        finally:
            os.killpg(server.pid, signal.SIGKILL)

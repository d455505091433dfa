"""How long a default run takes behind a URL that is far away, counted in round trips.

Usage: python3 benches/round_trips.py BINARY [FLAG...]   (the flags go to `run`)
"""

import asyncio
import json
import sys
import time
from urllib.parse import urlsplit

import reference

ROUND_TRIP = 0.150


async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Passes each piece on half a round trip after it came."""
    loop = asyncio.get_running_loop()
    try:
        while piece := await reader.read(1 << 16):
            loop.call_later(ROUND_TRIP / 2, writer.write, piece)
    except ConnectionError:
        pass
    await asyncio.sleep(ROUND_TRIP / 2)
    writer.close()


async def run(binary: str, url: str, flags: list[str]) -> tuple[float, set[str]]:
    """The time that a run takes, and the rules that it saw hold."""
    began = time.monotonic()
    process = await asyncio.create_subprocess_exec(
        binary, "run", "--json", "--url", url, *flags, stdout=asyncio.subprocess.PIPE
    )
    report = json.loads((await process.communicate())[0])
    findings = [it for it in report["findings"] if not it.get("hosts")]
    if report["verdict"] != "pass" or findings:
        sys.exit(f"the run on {url} was not clean: {[it['message'] for it in findings]}")
    return time.monotonic() - began, {it["id"] for it in report["requirements"] if it["status"] == "pass"}


async def compare(binary: str, url: str, flags: list[str]) -> None:
    target = urlsplit(url)

    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # A new connection costs a round trip of its own.
        await asyncio.sleep(ROUND_TRIP)
        server_reader, server_writer = await asyncio.open_connection(target.hostname, target.port)
        await asyncio.gather(carry(reader, server_writer), carry(server_reader, writer))

    proxy = await asyncio.start_server(forward, "127.0.0.1", 0)
    far_url = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}{target.path}"
    near, passed_near = await run(binary, url, flags)
    far, passed_far = await run(binary, far_url, flags)
    # The proxy has yet to see the last connections out.
    await asyncio.sleep(4 * ROUND_TRIP)
    print(f"near: {near:.1f} s, {len(passed_near)} rules pass")
    print(f"far: {far:.1f} s, or {far / ROUND_TRIP:.0f} round trips, {len(passed_far)} rules pass")
    for rule in sorted(passed_near - passed_far):
        print(f"passes only near: {rule}")


async def main() -> None:
    binary, *flags = sys.argv[1:]
    with reference.target(binary, "http") as [_, url]:
        await compare(binary, url, flags)


if __name__ == "__main__":
    asyncio.run(main())

"""Passes connections on to another port of this machine, with a delay added to each round trip.

Run it as `python -m benchmarks.delay PORT SECONDS`. It prints the port that it listens on.
"""

import asyncio
import sys
from contextlib import suppress


async def _main(port: int, seconds: float) -> None:
    async def copy(
        source: asyncio.StreamReader, target: asyncio.StreamWriter, delay: float
    ) -> None:
        with suppress(OSError):
            while data := await source.read(1 << 20):
                await asyncio.sleep(delay)
                target.write(data)
        target.close()

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, far_writer, seconds), copy(far_reader, writer, 0))

    server = await asyncio.start_server(connect, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_main(int(sys.argv[1]), float(sys.argv[2])))

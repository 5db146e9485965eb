"""Sends text with gzip to those who take it."""

import zlib

from flask import Request, Response

_SMALLEST = 600


def takes_gzip(request: Request) -> bool:
    wanted = request.environ.get("HTTP_ACCEPT_ENCODING", "")
    return "gzip" in wanted and ("q=" not in wanted or request.accept_encodings["gzip"] > 0)


def is_worth_it(media_type: str | None, size: int) -> bool:
    kind = media_type or ""
    return size >= _SMALLEST and (
        kind.startswith("text/") or kind.endswith(("json", "xml", "script"))
    )


def compress(request: Request, response: Response) -> None:
    """A page. Files are streamed, and stay as they are."""
    if not response.direct_passthrough and takes_gzip(request):
        content = response.get_data()
        if is_worth_it(response.mimetype, len(content)):
            # Small tables are quick to set up, which for a page is most of the work.
            packer = zlib.compressobj(level=3, wbits=16 + 13, memLevel=6)
            response.set_data(packer.compress(content) + packer.flush())
            response.headers.add("Content-Encoding", "gzip")

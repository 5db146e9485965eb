"""Sends the files of a theme or a study."""

import io
import mimetypes

from flask import Response, abort, send_file

from proband.web.theme import Theme

# Python's own table: Windows' registry may call a script text/plain, which browsers refuse to run.
_TYPES = mimetypes.MimeTypes()


def send_static(theme: Theme, path: str, max_age: int) -> Response:
    file = theme.static_file(path)
    if file is None:
        abort(404)
    return send_file(
        io.BytesIO(file) if isinstance(file, bytes) else file,
        _TYPES.guess_type(path)[0] or mimetypes.guess_type(path)[0] or "application/octet-stream",
        max_age=max_age,
    )

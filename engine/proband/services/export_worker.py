"""Writes an export in a subprocess, so that it takes up none of the server's time or memory."""

import gc
import json
import logging
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import asdict
from typing import IO

from proband.audit import anonymize
from proband.core.errors import ProbandError
from proband.export.exporter import Export
from proband.runtime.sessions.lifecycle import require_session
from proband.store.database import Database, open_database

log = logging.getLogger("proband")

_PROBAND_ERROR_EXIT = 3
"""The exit code after a ProbandError, whose message is the last line of stderr, as JSON."""


class ExportFailed(Exception):
    """Raised when the export's subprocess crashes. Its partial output is thrown away."""


def write_in_subprocess(location: str, export: Export, anonymous: bool = False) -> IO[bytes]:
    """Run the export and return the complete file, which is deleted when it is closed.

    `location` is the database's path or address. A ProbandError in the subprocess is raised again
    here, and any other failure raises ExportFailed. An `anonymous` export is made from a copy
    of the sessions without labels, link parameters and personal fields.
    """
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile())
        # This goes to stdin and not on the command line, because a database's address may hold a
        # password.
        request = json.dumps([location, asdict(export), anonymous]).encode()
        command = [sys.executable, "-P", "-m", __name__]
        process = subprocess.run(command, input=request, stdout=file, stderr=subprocess.PIPE)
        problem = process.stderr.decode(errors="replace").strip()
        if process.returncode == _PROBAND_ERROR_EXIT:
            raise ProbandError(json.loads(problem.splitlines()[-1]))
        if process.returncode:
            log.error("An export failed.\n%s", problem)
            cause = problem.rpartition("\n")[2] or f"its process ended with {process.returncode}"
            raise ExportFailed(f"The export failed, and no file was sent: {cause}")
        on_failure.pop_all()
    file.seek(0)
    return file


def _main() -> None:
    """Run as the subprocess: read the request from stdin and write the export to stdout."""
    location, arguments, anonymous = json.load(sys.stdin)
    # Otherwise every garbage collection would scan all the imported modules.
    gc.freeze()
    try:
        export = Export(**arguments)
        with closing(open_database(location, create=False)) as db:
            export.write(_anonymous_copy(db, export) if anonymous else db, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except ProbandError as error:
        print(json.dumps(str(error)), file=sys.stderr)
        sys.exit(_PROBAND_ERROR_EXIT)


def _anonymous_copy(db: Database, export: Export) -> Database:
    copy = open_database(None)
    with db.read() as tx, copy.write() as target:
        for name in dict.fromkeys([export.session, *export.others]):
            anonymize.copy(tx, require_session(tx, name), target, params=False)
    return copy


if __name__ == "__main__":
    _main()

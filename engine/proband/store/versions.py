"""Each version of a study that has run: its files and its codebook."""

from functools import cache
from importlib import metadata

from proband.store.codec import dumps, loads
from proband.store.sql import Sql
from proband.study.codebook import Codebook
from proband.study.plan import Plan


class Versions:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def record(self, plan: Plan, time: float) -> None:
        if self._sql.one("SELECT 1 FROM versions WHERE id = ?", plan.version):
            return
        digests = {path: file.digest for path, file in plan.files.items()}
        self._sql.run(
            "INSERT INTO versions VALUES (?, ?, ?, ?, ?)",
            *(plan.version, time, engine_version(), plan.codebook.to_json(), dumps(digests)),
        )
        self._sql.run_many(
            "INSERT INTO sources VALUES (?, ?) ON CONFLICT DO NOTHING",
            [(f.digest, f.content) for f in plan.files.values() if f.content is not None],
        )

    def source(self, version: str, path: str) -> bytes | None:
        (digests,) = self._sql.one("SELECT files FROM versions WHERE id = ?", version)
        select = "SELECT content FROM sources WHERE digest = ?"
        row = self._sql.one(select, loads(digests).get(path, ""))
        return row[0] if row else None

    def codebook(self, version: str) -> Codebook:
        (text,) = self._sql.one("SELECT codebook FROM versions WHERE id = ?", version)
        return Codebook.from_json(text)


@cache
def engine_version() -> str:
    return metadata.version("proband")

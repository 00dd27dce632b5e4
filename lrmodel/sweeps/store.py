"""The finished tasks of a sweep, in an SQLite file. Each row is one transaction, and is JSON.

Formats 1 and 2 have the same tables. Format 1 has only the digests of `Fingerprint`, and format 2 adds those of
`PortableFingerprint`. Every release must resume both: tests/frontends has frozen files of each.
"""

import base64
import io
import json
import math
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from lrmodel.sweeps.fingerprint import Fingerprint
from lrmodel.sweeps.portable import PortableFingerprint

FORMAT = 2
_LONGEST_ARGUMENT = 200  # characters, or items of a list; data in the grid are not copied into every row
_APPLICATION = int.from_bytes(b"lrsw")
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS ingredients (name TEXT, digest TEXT, PRIMARY KEY (name, digest));
    CREATE TABLE IF NOT EXISTS tasks (key TEXT PRIMARY KEY, arguments TEXT, columns TEXT);
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


class Store:
    """Rows by their task's key."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, key: str, seeded: bool) -> dict[str, Any] | None:
        """The row, if it is there, and if `seeded` with the seed that it was computed from."""
        found = self._database.execute("SELECT arguments, columns FROM tasks WHERE key = ?", [key]).fetchone()
        if found is None:
            return None
        arguments, row = map(_loads, found)
        return {"seed": arguments["seed"]} | row if seeded else row

    def rekey(self, keys: Iterable[tuple[str, str]]) -> None:
        """For each pair of keys, give the row that has the first one the second."""
        with self._database:
            for old, new in keys:
                self._database.execute("UPDATE OR IGNORE tasks SET key = ? WHERE key = ?", [new, old])

    def put(self, key: str, arguments: dict[str, Any], row: dict[str, Any]) -> None:
        """Keep a row, whole or not at all. Raises a TypeError if it is not plain data."""
        try:
            texts = [json.dumps(_encode(part)) for part in ({k: _brief(v) for k, v in arguments.items()}, row)]
        except (ValueError, RecursionError) as error:
            raise TypeError(f"a store cannot keep this value: {error}") from None
        with self._database:
            self._database.execute("REPLACE INTO tasks VALUES (?, ?, ?)", [key, *texts])


def read_store(store: str | os.PathLike[str]) -> pd.DataFrame:
    """The finished tasks in the `store` of a sweep, in the order in which they finished. It needs no function.

    Arguments other than numbers, text and short lists of them are given as text, by the start of their `repr`.
    """
    with _connected(store, "rw") as database:  # not "ro": a write that was killed must be rolled back
        _check_format(database)
        rows = database.execute("SELECT arguments, columns FROM tasks ORDER BY rowid")
        return pd.DataFrame([_loads(arguments) | _loads(columns) for arguments, columns in rows])


def adopt_store(store: str | os.PathLike[str], function: Callable[..., Any]) -> None:
    """Declare that the rows in `store` are those of `function`, so that `sweep` resumes it. Nothing checks this.

    It is for a function that you know to be unchanged, but that lrmodel cannot recognise after an upgrade.
    """
    if not callable(function):
        raise TypeError(f"function must be callable, not {function!r:.80}")
    with _connected(store, "rw") as database:
        _check_format(database)
        with database:
            database.execute("DELETE FROM ingredients")
            _record(database, _fingerprints(function))


@contextmanager
def opened(store: str | os.PathLike[str], function: Callable[..., Any]) -> Iterator[Store]:
    """Open or create the store of `function`. Raises a ValueError if the file is anything else."""
    with _connected(store, "rwc") as database:
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            database.executescript(_SCHEMA)
        _check_format(database)
        _claim(database, store, _fingerprints(function))
        try:
            yield Store(database)
        finally:
            # A function stays the same if only its own tasks changed what it reads, such as a cache or a counter.
            with database:
                _record(database, _fingerprints(function))


@contextmanager
def _connected(store: str | os.PathLike[str], mode: str) -> Iterator[sqlite3.Connection]:
    if not isinstance(store, str | os.PathLike):
        raise TypeError(f"store must be the path of a file, not {store!r:.80}")
    try:
        uri = f"{_uri(Path(store).absolute())}?mode={mode}"
        with closing(sqlite3.connect(uri, timeout=60, uri=True)) as database:
            yield database
    except sqlite3.Error as error:
        raise ValueError(f"store {os.fspath(store)!r} cannot be used as the file of a sweep: {error}") from error


def _uri(path: PurePath) -> str:
    """The URI of an absolute path. SQLite refuses a host there, so a network share's server stays in the path."""
    posix = path.as_posix()
    return "file://" + quote(os.fsencode(posix if posix.startswith("/") else f"/{posix}"), safe="/:")


def _check_format(database: sqlite3.Connection) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise sqlite3.DatabaseError("it is another program's database")
    if (version := database.execute("PRAGMA user_version").fetchone()[0]) not in range(1, FORMAT + 1):
        raise sqlite3.DatabaseError(f"it has the format {version}, and this version of lrmodel reads 1 to {FORMAT}")


def _fingerprints(function: Callable[..., Any]) -> list[dict[str, str]]:
    """The portable one first. The other still knows the function if its source is out of reach in one of two runs."""
    return [PortableFingerprint().ingredients(function), Fingerprint().ingredients(function)]


def _record(database: sqlite3.Connection, fingerprints: list[dict[str, str]]) -> None:
    """Add the function's digests, which also takes a store from format 1 to format 2."""
    for ingredients in fingerprints:
        database.executemany("REPLACE INTO ingredients VALUES (?, ?)", ingredients.items())
    database.execute(f"PRAGMA user_version = {FORMAT}")


def _claim(database: sqlite3.Connection, store: str | os.PathLike[str], fingerprints: list[dict[str, str]]) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")
        if not database.execute("SELECT 1 FROM tasks").fetchone():
            database.execute("DELETE FROM ingredients")
        elif changed := _changed(database, fingerprints):
            raise ValueError(
                f"store {os.fspath(store)!r} holds the results of another function: {changed[0]} is not the same. "
                "Name another file; lrmodel.sweeps.read_store still reads this one. If you have only upgraded Python "
                "or a library, lrmodel.sweeps.adopt_store(store, function) lets the sweep go on"
            )
        _record(database, fingerprints)


def _changed(database: sqlite3.Connection, fingerprints: list[dict[str, str]]) -> list[str]:
    """The ingredients that the store does not know, in the fingerprint that it knows best."""
    known = set(database.execute("SELECT name, digest FROM ingredients"))
    unknown = [[name for name, digest in ours.items() if (name, digest) not in known] for ours in fingerprints]
    return min(unknown, key=len)


def _brief(value: Any) -> Any:
    items = value if isinstance(value, list | tuple) and len(value) <= _LONGEST_ARGUMENT else [value]
    plain = all(isinstance(item, str | int | float | complex | np.integer | None) for item in items)
    return value if plain else repr(value)[:_LONGEST_ARGUMENT]


def _loads(text: str) -> dict[str, Any]:
    try:
        if isinstance(row := json.loads(text, object_hook=_decode), dict):
            return row
    except (TypeError, ValueError, EOFError) as error:
        raise sqlite3.DatabaseError("a row is damaged") from error
    raise sqlite3.DatabaseError("a row is damaged")


def _encode(value: Any) -> Any:
    """JSON in which every object has one key, which says what it stands for."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufc":
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):  # JSON has no such numbers
        return {"float": str(value)}
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list):
        return list(map(_encode, value))
    if isinstance(value, tuple):
        return {"tuple": list(map(_encode, value))}
    if isinstance(value, dict):
        return {"dict": [[_encode(name), _encode(item)] for name, item in value.items()]}
    if isinstance(value, complex):
        return {"complex": [_encode(value.real), _encode(value.imag)]}
    if type(value) is np.ndarray and not value.dtype.hasobject:
        np.save(stream := io.BytesIO(), value, allow_pickle=False)
        return {"array": base64.b64encode(stream.getvalue()).decode()}
    raise TypeError(f"a store keeps numbers, text, arrays, and lists or dicts of them, not {type(value).__name__}")


def _decode(tagged: dict[str, Any]) -> Any:
    match tagged:
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(items)
        case {"dict": pairs}:
            return dict(pairs)
        case {"complex": [real, imag]}:
            return complex(real, imag)
        case {"array": text}:
            return np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)
    raise ValueError(f"unknown keys {list(tagged)}")

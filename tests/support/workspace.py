"""A scratch project folder, and the `wirework` command run in it."""

import asyncio
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

from .forking import forked_command

COMMAND = str(Path(sys.executable).with_name("wirework"))
REPOSITORY = Path(__file__).parents[2]
EXIT_STATUS = {"ok": 0, "succeeded": 0, "failed": 1, "cancelled": 1, "refused": 2, "waiting": 3}


class Workspace:
    def __init__(self, root, database=None):
        self.root, self.database = root, database
        (root / "tools").mkdir(parents=True)
        shutil.copy(Path(__file__).with_name("probes.py"), root / "tools")
        self.write("wirework.toml", "")

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name == "wirework.toml" and self.database:
            content = f'database = "{self.database}"\n{content}'
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def save(self, document):
        return self.write(f"exported_flows/{document['id']}.json", json.dumps(document))

    @property
    def effects(self):
        trace = self.root / "effects.txt"
        return trace.read_text(encoding="utf-8").splitlines() if trace.exists() else []

    @contextmanager
    def sql(self):
        """A connection to its database, whichever that is, on which each statement commits."""
        if self.database:
            import psycopg

            connection = psycopg.connect(self.database, autocommit=True)
        else:
            connection = sqlite3.connect(self.root / ".wirework/wirework.db", isolation_level=None)
        with closing(connection):
            yield connection

    def places_with(self, data):
        """The names of the files in .wirework/ that hold these bytes, and PostgreSQL if it does."""
        files = (path for path in self.root.glob(".wirework/**/*") if path.is_file())
        found = [path.name for path in files if data in path.read_bytes()]
        return found + ["PostgreSQL"] * bool(self.database and data in self.stored_bytes())

    def stored_bytes(self):
        """All that its database holds. Of SQLite, that includes what is left of deleted rows."""
        if not self.database:
            return b"".join(path.read_bytes() for path in self.root.glob(".wirework/wirework.db*"))
        with self.sql() as sql:
            tables = sql.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
            rows = [row for (name,) in tables for row in sql.execute(f'SELECT * FROM "{name}"')]
        return b" ".join(v if isinstance(v, bytes) else str(v).encode() for r in rows for v in r)

    @contextmanager
    def process(self, *args, **options):
        """The command, started. It is killed on leaving, if it is still there."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"cwd": self.root, "encoding": "utf-8", **pipes, **options}
        with subprocess.Popen([COMMAND, *map(str, args)], **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def command(self, *args, input="", cwd=None, afresh=False, **options):
        """The command, finished. It must not have printed a traceback.

        It is forked with its libraries loaded. `afresh` starts a new Python, as do options such as
        `env`, which libraries read while they load.
        """
        cwd = cwd or self.root
        if afresh or options:
            with self.process(*args, stdin=subprocess.PIPE, cwd=cwd, **options) as process:
                printed = process.communicate(input, timeout=120)
            done = subprocess.CompletedProcess(args, process.returncode, *printed)
        else:
            done = forked_command(cwd, args, input)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def cli(self, *args, **options):
        """What the command prints with --json. Its exit status must agree."""
        done = self.command(*args, "--json", **options)
        result = json.loads(done.stdout)
        assert done.returncode == EXIT_STATUS[result["status"]], done
        return result


async def until(condition, seconds=30):
    """The condition's first true value. It may be a function or a coroutine function."""
    async with asyncio.timeout(seconds):
        while True:
            found = condition()
            if found := await found if asyncio.iscoroutine(found) else found:
                return found
            await asyncio.sleep(0.01)

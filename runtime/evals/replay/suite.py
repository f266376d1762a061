"""`project.tests`: the files in flow_tests/."""

import json
from dataclasses import asdict, dataclass
from functools import partial
from itertools import count
from pathlib import Path

from pydantic import ValidationError

from ...flow.errors import Failure, Refused, refusal, suggest
from ...flow.services import Services
from ...flow.settings import explain
from ...flow.values import JsonObject, parse_json
from ...runs.library import replace_file
from ...runs.runner import Runner
from ...runs.stored import StoredRun, StoredRuns
from ...runs.templates import FILE_STEM, TESTS_FOLDER
from ...runs.versions import Versions
from ...store.files import MAX_FILE_BYTES, read_path
from .player import Difference
from .recording import compare, tape_of
from .tape import Tape


@dataclass(frozen=True, slots=True)
class Verdict:
    test: str
    flow: str | None
    difference: Difference | None

    def to_json(self) -> JsonObject:
        about = {"test": self.test, "flow": self.flow, "status": "succeeded"}
        if self.difference:
            return about | {"status": "failed", "error": asdict(self.difference)}
        return about

    def __str__(self) -> str:
        if not (found := self.difference):
            return f"{self.test} passed."
        place = f" at '{found.node}'" if found.node else ""
        return f"{self.test} failed{place}: {found.message}\n{found.diff}".strip()


def test_files(root: Path) -> list[Path]:
    found = (root / TESTS_FOLDER).rglob("[!.]*.[jJ][sS][oO][nN]")
    return sorted(path for path in found if path.is_file())


class ReplayTests:
    def __init__(self, services: Services, versions: Versions, runner: Runner) -> None:
        self._services, self._versions, self._runner = services, versions, runner
        self.folder = services.root / TESTS_FOLDER

    def files(self) -> list[Path]:
        return test_files(self._services.root)

    def name_of(self, path: Path) -> str:
        inside = path.is_relative_to(self.folder)
        return path.relative_to(self.folder).with_suffix("").as_posix() if inside else path.stem

    def find(self, name: str) -> Path:
        """A test's file, given its name."""
        known = {self.name_of(path): path for path in self.files()}
        if found := known.get(name.removesuffix(".json").removeprefix(f"{TESTS_FOLDER}/")):
            return found
        message = f"There is no test '{name}' in {TESTS_FOLDER}/.{suggest(name, known)}"
        raise refusal("bad_input", message)

    def delete(self, name: str) -> None:
        try:
            self.find(name).unlink()
        except OSError as error:
            raise refusal("bad_input", f"{name} cannot be deleted: {error.strerror}.") from None

    async def record(self, run_id: str, name: str | None = None) -> Path:
        """Save a run as a test. A `name` replaces the test that has it."""
        if name is not None and not FILE_STEM.allows(name := name.removesuffix(".json")):
            raise refusal("bad_input", "A test's name is up to 120 letters, digits and . _ -")
        version = await self._runner.version_of(run_id)
        stored = await self._services.get(StoredRuns).read(partial(StoredRun.load, run=run_id))
        tape = await tape_of(stored, version.plan, self._services)
        data = f"{json.dumps(tape, ensure_ascii=False, indent=2)}\n".encode()
        if len(data) > MAX_FILE_BYTES:
            raise refusal("too_large", "The test would be larger than 50 MB. Use a smaller run.")
        numbered = (self.folder / f"{tape['flow']}-{number}.json" for number in count(1))
        path = self.folder / f"{name}.json" if name else next(p for p in numbered if not p.exists())
        replace_file(path, data)
        return path

    async def replay(self, path: Path) -> Verdict:
        """Play a test against its flow as it is now. A broken file or flow fails the test."""
        name, flow = self.name_of(path), None
        try:
            tape = _read(path)
            plan = self._versions.current(self._versions.library.find(flow := tape.flow).path).plan
            return Verdict(name, flow, await compare(tape, plan, self._services))
        except Refused as refused:
            errors = [problem for problem in refused.problems if problem.severity == "error"]
            return Verdict(name, flow, Difference(errors[0].node, errors[0].message))
        except Failure as failure:
            return Verdict(name, flow, Difference(None, failure.message))


def _read(path: Path) -> Tape:
    given = parse_json(read_path(path), path.name)
    try:
        return Tape.model_validate(given)
    except ValidationError as invalid:
        place, why = next(iter(explain(invalid.errors(), given, list(Tape.model_fields))))
        message = f"{path.name} is not a replay test ({place}: {why}) Record it again."
        raise refusal("schema", message) from None

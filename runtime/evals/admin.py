"""`project.evals`: datasets, experiments and the scores of live runs."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from time import time

import orjson
from filelock import FileLock

from ..config import Config
from ..documents.decoding import decoded
from ..engine.flows import BadInput, checked_input
from ..flow.errors import Refused, refusal
from ..flow.expressions.paths import ABSENT
from ..flow.scorers import Scorer
from ..flow.services import Services
from ..flow.values import Json, JsonObject, as_json, encode, is_list, is_object
from ..models.client import name_mistake
from ..runs.library import replace_file
from ..runs.runner import Runner, new_id
from ..runs.stored import StoredRun, StoredRuns
from ..runs.templates import DATASETS_FOLDER, FILE_STEM
from ..runs.versions import Version, Versions
from ..store import records, scores
from ..store.database import refusing
from ..store.files import read_path
from ..store.scores import ExperimentRecord, LiveMean, Score
from .datasets import ORIGIN, SUFFIXES, Row, json_lines, read_dataset
from .experiment import Experiment, is_of_a_row
from .live import LiveScoring
from .provenance import holds_a_run_of
from .replay.recording import sensitive_mask
from .replay.suite import test_files
from .report import Outcome, Report
from .scoring import chosen

_LATEST_SCORES = 10_000


class Evals:
    def __init__(self, services: Services, versions: Versions, runner: Runner) -> None:
        self._services, self._versions, self._runner = services, versions, runner
        self._stored = services.get(StoredRuns)
        self.folder = services.root / DATASETS_FOLDER

    def datasets(self) -> list[str]:
        found = self.folder.glob("[!.]*")
        return sorted(path.name for path in found if path.suffix.lower() in SUFFIXES)

    def locate(self, dataset: str | Path) -> Path:
        """A dataset is a path, or the name of a file in datasets/."""
        for exact in (Path(dataset), self.folder / dataset):
            if exact.is_file():
                return exact
        found = [p for suffix in SUFFIXES if (p := self.folder / f"{dataset}{suffix}").is_file()]
        if len(found) > 1:
            names = " and ".join(path.name for path in found)
            raise refusal("bad_input", f"There are the datasets {names}. Give the whole name.")
        return found[0] if found else Path(dataset)

    async def prepare(
        self,
        flow: str | Path | JsonObject,
        dataset: str | Path,
        scorers: Sequence[str] = (),
        *,
        model: str | None = None,
        version: str | None = None,
        label: str = "",
        resume: bool = False,
    ) -> Experiment:
        """Check it all and run nothing. `version` is the id of one that an earlier run used."""
        tried = await self._version(flow, version, model)
        path = self.locate(dataset)
        rows = await asyncio.to_thread(read_dataset, path, tried.plan.flow)
        used = chosen(list(scorers), tried.plan, self._services)
        _require_usable(path.name, rows, used, tried)
        data = [[row.input, *[row.expected] * (row.expected is not ABSENT)] for row in rows]
        whole = orjson.dumps([tried.id, [each.model_dump() for each in used], data], str)
        about = tried.plan.flow.id, path.name, label or model or "", sha256(whole).hexdigest()
        record = ExperimentRecord(f"eval-{new_id()}", *about, len(rows), time())
        if resume:
            earlier = await self.experiments(1, fingerprint=record.fingerprint)
            if not earlier:
                cause = "No evaluation had this version of the flow, these rows and these scorers."
                raise refusal("unknown_run", f"{cause} Start one without --resume.")
            record = earlier[0]
        return Experiment(self._services, self._runner, record, tried, rows, used)

    async def _version(
        self, flow: str | Path | JsonObject, version: str | None, model: str | None
    ) -> Version:
        if version:
            documents = await self._stored.read(lambda sql, _: records.get_documents(sql, version))
            found = self._versions.stored(version, documents)
        else:
            found = self._versions.current(flow)
        if not model:
            return found
        if mistake := name_mistake(model):
            raise refusal("bad_input", mistake)
        documents = orjson.loads(found.documents)
        if not sum(_set_model(document, model) for document in documents):
            raise refusal("bad_input", "The flow has no agent or classifier to take the model.")
        return self._versions.stored(f"{found.id} {model}", documents)

    async def experiments(self, limit: int = 50, **only: str) -> list[ExperimentRecord]:
        """The latest first. Narrow it by `id`, `flow` or `dataset`."""
        return await self._stored.read(lambda sql, _: scores.list_experiments(sql, limit, **only))

    async def report(self, experiment: str) -> Report:
        if not (found := await self.experiments(1, id=experiment)):
            raise refusal("unknown_run", f"There is no experiment '{experiment}'.")
        outcomes = await self._stored.read(
            lambda sql, _: [Outcome.of(kept) for kept in scores.rows_of(sql, experiment)]
        )
        return Report(found[0], sorted(outcomes, key=lambda outcome: outcome.row))

    async def scores(self, run_id: str) -> list[Score]:
        """What the flow's scorers gave a live run."""
        return await self._stored.read(lambda sql, _: scores.of_run(sql, run_id))

    async def score_missed(self, grace: float = 0) -> int:
        """Score the last week's runs whose process died first, but not the last seconds'."""
        return await self._services.get(LiveScoring).score_missed(self._versions, grace)

    async def live_means(self, flow: str | None = None) -> list[LiveMean]:
        return await self._stored.read(lambda sql, _: scores.live_means(sql, flow, _LATEST_SCORES))

    async def latest_successes(self, flow: str, limit: int) -> list[str]:
        """The ids of a flow's runs that succeeded, oldest first, without evaluations' own."""
        found: list[str] = []
        wanted = records.RunFilter(flow, "succeeded")
        while len(found) < limit:
            find = partial(records.find_runs, wanted=wanted, limit=max(limit, 500))
            if not (page := await self._stored.read(find)):
                break
            found += [run.id for run in page if not is_of_a_row(run.user)]
            wanted = replace(wanted, after=page[-1].id)
        return found[:limit][::-1]

    async def made_from(self, user: str) -> list[str]:
        """The datasets and tests that hold a run of the user's. Erasing the user leaves them."""

        def find() -> list[str]:
            root = self._services.root
            paths = [*sorted(self.folder.glob("*.jsonl")), *test_files(root)]
            return [p.relative_to(root).as_posix() for p in paths if holds_a_run_of(user, p)]

        return await asyncio.to_thread(find)

    @refusing
    async def add_runs(self, dataset: str, run_ids: Sequence[str]) -> tuple[Path, int]:
        """Add runs to datasets/NAME.jsonl, with their outputs as `expected`. Give the new rows."""
        if not FILE_STEM.allows(name := dataset.removesuffix(".jsonl")):
            raise refusal("bad_input", "A dataset's name is up to 120 letters, digits and . _ -")
        if name.lower().endswith(SUFFIXES):
            raise refusal("bad_input", f"Runs are added to JSON Lines, which {name} is not.")
        rows = [await self._row(run_id) for run_id in run_ids]
        path = self.folder / f"{name}.jsonl"
        return path, await asyncio.to_thread(self._append, path, rows)

    async def _row(self, run_id: str) -> JsonObject:
        plan = (await self._runner.version_of(run_id)).plan
        run = await self._stored.read(partial(StoredRun.load, run=run_id))
        results = [entry.value for entry in run.entries if entry.kind == "result"]
        mask = await sensitive_mask(run, plan, self._services, [run.input, results])
        row = {"input": mask(run.input)} | ({"expected": mask(results[0])} if results else {})
        return row | {ORIGIN: {"id": run_id, "user": run.record.user}}

    def _append(self, path: Path, rows: list[JsonObject]) -> int:
        with FileLock(self._services.get(Config).data_folder() / "datasets.lock"):
            data = read_path(path) if path.exists() else b""
            old = json_lines(path.name, decoded(path.name, data)) if data.strip() else []
            known, cases = set(map(_case_of, old)), {_case_of(row): row for row in rows}
            new = [row for case, row in cases.items() if case not in known]
            replace_file(path, b"".join(encode(row) + b"\n" for row in old + new))
        return len(new)


def _case_of(row: JsonObject) -> bytes:
    return encode({key: part for key, part in row.items() if key != ORIGIN})


def _set_model(graph: Json, model: str) -> int:
    """Give every agent and classifier the model, and count them."""
    nodes: list[Json] = graph["nodes"] if is_object(graph) and is_list(graph.get("nodes")) else []
    asking = [node for node in nodes if node["type"] in ("agent", "classify")]
    for node in asking:
        node["model"] = model
    return len(asking) + sum(_set_model(node.get("body"), model) for node in nodes)


def _require_usable(name: str, rows: list[Row], scorers: list[Scorer], version: Version) -> None:
    """What is wrong with every row is a mistake in the file, and no score."""
    for scorer in scorers:
        if scorer.needs_a_row and all(row.expected is ABSENT for row in rows):
            cure = "Add that column, or choose a scorer that needs none, such as relevance."
            raise refusal("bad_input", f"'{scorer.title}' needs `expected` in {name}. {cure}")
    first: Refused | None = None
    for row in rows:
        try:
            checked_input(version.plan, as_json(row.input))
        except BadInput as bad:
            first = first or refusal("bad_input", f"No row of {name} can run. Row 1: {bad.message}")
        else:
            return
    assert first
    raise first

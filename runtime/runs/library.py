"""The project's flow files: finding, reading, listing and saving them."""

import io
import os
import secrets
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from time import time

from ..flow.document import MAX_FILE_BYTES
from ..flow.errors import Problem, Refused, refusal, suggest
from ..flow.formatting import format_flow
from ..flow.naming import FLOW_ID
from ..flow.values import Json, JsonObject, excerpt, is_object, parse_json

FLOWS_FOLDER = "exported_flows"


@dataclass(frozen=True, slots=True)
class FlowFile:
    path: Path
    revision: str
    """Changes whenever the file's bytes do."""
    document: Json
    """None if the file cannot be read."""
    problem: Problem | None = None

    @property
    def id(self) -> str:
        flow_id = self.document.get("id") if is_object(self.document) else None
        return flow_id if isinstance(flow_id, str) else self.path.stem


def read_bytes(path: Path | str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            if 0 < (size := os.fstat(file.fileno()).st_size) <= MAX_FILE_BYTES:
                return file.readall()
            # A pipe does not tell its size.
            data = b"" if size else io.BufferedReader(file).read(MAX_FILE_BYTES + 1)
            if max(size, len(data)) <= MAX_FILE_BYTES:
                return data
    except OSError as error:
        raise refusal("unknown_flow", f"{path} cannot be read: {error.strerror}.") from None
    raise refusal("too_large", f"{Path(path).name} is larger than the limit of 10 MB.")


def are_unchanged(files: dict[str, bytes]) -> bool:
    # Bytes, not times: a file can change twice within one tick of the file system's clock.
    try:
        for path, data in files.items():
            # This is done for each run, and one unbuffered read takes the fewest system calls.
            with io.FileIO(path) as file:
                if file.read(len(data) + 1) != data:
                    return False
    except OSError:
        return False
    return True


def is_flow_id(name: str) -> bool:
    """Whether it names a saved flow, and not a file."""
    return FLOW_ID.allows(name) and not name.lower().endswith(".json")


def is_gone(refused: Refused) -> bool:
    """Whether the flow itself is not there, as opposed to one that it runs."""
    return refused.problems[0].code == "unknown_flow" and not refused.problems[0].node


def parse_flow(data: bytes, origin: str) -> Json:
    if len(data) > MAX_FILE_BYTES:
        raise refusal("too_large", f"{origin} is larger than the limit of 10 MB.")
    return parse_json(data, origin)


def revision_of(data: bytes) -> str:
    return sha256(data).hexdigest()[:16]


def flow_bytes(document: JsonObject) -> bytes:
    """A flow as it is saved."""
    try:
        data = format_flow(document).encode()
    except UnicodeEncodeError as error:
        broken = excerpt(error.object[max(error.start - 20, 0) : error.start])
        raise refusal(
            "syntax", f"There is half of a character after {broken}. Remove it."
        ) from None
    if len(data) > MAX_FILE_BYTES:
        raise refusal("too_large", "The flow would be larger than the limit of 10 MB.")
    return data


def replace_file(path: Path, data: bytes) -> None:
    """Write all of it or none, so that a failed save leaves the old file whole."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                # First, since the copy of a private file must never be readable.
                if path.exists():
                    shutil.copymode(path, draft)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        message = f"{path.name} was not saved: {error.strerror}. What was there is unchanged."
        raise refusal("not_saved", message) from None


def _unless_hidden(file: FlowFile, home: Path) -> FlowFile:
    """A copy keeps its original's id, under which only the original is opened and run."""
    if file.path == home or file.problem:
        return file
    message = f"{file.path.name} is never used, since {home.name} has the id '{file.id}' too."
    cure = "Give it another id, or delete it."
    return replace(file, problem=Problem("duplicate_id", f"{message} {cure}", severity="warning"))


class Library:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._ids: dict[tuple[str, str], str] = {}

    def files(self) -> list[FlowFile]:
        """Every flow file, with those that are broken."""
        files = [self._listed(path) for path in self._paths()]
        homes = {file.id: file.path for file in files if file.id == file.path.stem}
        return [_unless_hidden(file, homes.get(file.id, file.path)) for file in files]

    def ids(self) -> set[str]:
        """Of every flow file. Each list of flows asks, so only changed files are parsed."""
        known, found = self._ids, dict[tuple[str, str], str]()
        for path in self._paths():
            try:
                key = path.name, revision_of(read_bytes(path))
            except Refused:
                key = path.name, revision_of(b"")
            if key in known:
                found[key] = known[key]
            else:
                file = self._listed(path)
                found[path.name, file.revision] = file.id
        self._ids = found
        return set(found.values())

    def _paths(self) -> list[Path]:
        """Editors' lock and swap files begin with . or ~."""
        return sorted(self.folder.glob("[!.~]*.[jJ][sS][oO][nN]"), key=os.path.normcase)

    def stamps(self) -> list[tuple[str, int, int, int]]:
        """Differs once a file has been added, changed or removed, and reads none of them."""
        found: list[tuple[str, int, int, int]] = []
        for path in self._paths():
            with suppress(OSError):
                stat = path.stat()
                # On Windows, ctime is when the file was made.
                changed = stat.st_ctime_ns + stat.st_mtime_ns
                found.append((path.name, stat.st_ino, stat.st_size, changed))
        return found

    def added_at(self, flow_id: str) -> float:
        """When a flow of this id was last made or imported here, or else 0."""
        try:
            return float(self._note_of(flow_id).read_bytes())
        except OSError, ValueError:
            return 0

    def _note_of(self, flow_id: str) -> Path:
        return self.folder.with_name(".wirework") / "added" / revision_of(flow_id.encode())

    def _listed(self, path: Path) -> FlowFile:
        data = b""
        try:
            data = read_bytes(path)
            return FlowFile(path, revision_of(data), parse_flow(data, path.name))
        except Refused as refused:
            return FlowFile(path, revision_of(data), None, refused.problems[0])

    def find(self, flow_id: str) -> FlowFile:
        """The file named after the id if it holds that flow, or else the one file that does."""
        path = self.folder / f"{flow_id}.json"
        is_there = FLOW_ID.allows(flow_id) and path.is_file()
        if is_there and (named := self._listed(path)).id == flow_id:
            return named
        files = self.files()
        match [file for file in files if file.id == flow_id]:
            case [only]:
                return only
            case []:
                hint = suggest(flow_id, (file.id for file in files))
                message = f"There is no flow '{flow_id}' in {FLOWS_FOLDER}/.{hint}"
                raise refusal("unknown_flow", message)
            case several:
                names = " and ".join(file.path.name for file in several)
                raise refusal("duplicate_id", f"{names} share the id '{flow_id}'. Change one.")

    def locate(self, flow: str | Path) -> Path:
        """The file of a flow that is given by its path or by its id."""
        if isinstance(flow, Path) or not FLOW_ID.allows(flow):
            return Path(flow)
        if flow.lower().endswith(".json"):
            inside = self.folder / flow
            return inside if inside.is_file() and not Path(flow).exists() else Path(flow)
        return self.find(flow).path

    def save(self, document: JsonObject, revision: str | None = None) -> FlowFile:
        """Write a flow. `revision` is that of the file that it replaces, or None for a new one."""
        flow_id = document.get("id")
        if not (isinstance(flow_id, str) and FLOW_ID.allows(flow_id)):
            rule = "Use letters, digits, _ and -."
            raise refusal("schema", f"{excerpt(flow_id)} cannot be a flow's id. {rule}")
        data, path = flow_bytes(document), self.folder / f"{flow_id}.json"
        try:
            current = self.find(flow_id)
        except Refused as refused:
            if refused.problems[0].code != "unknown_flow":
                raise
            if path.exists():
                raise refusal(
                    "conflict", f"{path.name} holds another flow. Use another id."
                ) from None
            # So that it does not inherit the switched-on triggers of one that was deleted.
            if (note := self._note_of(flow_id)).parents[1].is_dir():
                replace_file(note, str(time()).encode())
        else:
            path = current.path
            if revision is None:
                raise refusal("conflict", f"There is already a flow '{flow_id}'. Use another id.")
            if revision != current.revision:
                message = f"{path.name} has changed since it was opened, so it was not overwritten."
                raise refusal("conflict", message)
        replace_file(path, data)
        return FlowFile(path, revision_of(data), document)

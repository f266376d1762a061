"""Loads the owner's tools from tools/*.py, and again when those files change."""

import atexit
import sys
import traceback
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from itertools import count
from pathlib import Path
from threading import RLock
from types import ModuleType

from ..flow.errors import Failure, describe, suggest
from ..flow.services import Service, Services
from .function import MARK, FunctionTool
from .logs import keep_logs_of

_packages = count()


class Toolbox(Service):
    folder = "tools"

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._folder = services.root / self.folder
        self._stamps: dict[Path, tuple[int, int]] = {}
        self._package: str | None = None
        self._tools: dict[str, FunctionTool] = {}
        self._faults: list[str] = []
        self._modules: list[ModuleType] = []
        # The studio checks flows in a thread, while runs go on.
        self._changing = RLock()

    def refresh(self) -> bool:
        """Forget the tools if their files have changed, and say whether they had."""
        with self._changing:
            if self._package is None or self._stamps == self._stamp_files():
                return False
            self._unload()
            return True

    def all(self) -> dict[str, FunctionTool]:
        """The tools by name. The files are imported only when a flow or a person needs them."""
        with self._changing:
            if self._package is None:
                self._load()
            return self._tools

    def faults(self) -> list[str]:
        """What went wrong in importing the files."""
        self.all()
        return self._faults

    def get(self, name: str) -> FunctionTool:
        if found := self._tools.get(name) or self.all().get(name):
            return found
        hint = " ".join(self._faults) or suggest(name, self._tools).strip()
        cure = hint or "Write it in tools/*.py and mark it with @tool."
        raise Failure(f"There is no tool '{name}'. {cure}")

    def _stamp_files(self) -> dict[Path, tuple[int, int]]:
        # Neither an editor's lock file nor a backup such as orders.old.py can be imported.
        paths = (path for path in self._folder.glob("[!.~]*.py") if "." not in path.stem)
        stats = {path: path.stat() for path in paths if path.is_file()}
        return {path: (stat.st_mtime_ns, stat.st_size) for path, stat in stats.items()}

    def _load(self) -> None:
        # A package of its own lets the files import one another, and two projects share a process.
        self._package = f"wirework_tools_{next(_packages)}"
        spec = ModuleSpec(self._package, None, is_package=True)
        spec.submodule_search_locations = [str(self._folder)]
        sys.modules[self._package] = module_from_spec(spec)
        keep_logs_of(self._package)
        self._stamps = self._stamp_files()
        invalidate_caches()
        # Registered before the files can register theirs, so that it is called after those.
        atexit.register(_release, self._modules)
        homes: dict[str, list[str]] = {}
        for path in sorted(self._stamps):
            for found in self._tools_in(path):
                if self._tools.get(found.name) is not found:
                    self._tools.setdefault(found.name, found)
                    homes.setdefault(found.name, []).append(f"{self.folder}/{path.name}")
        for name, files in homes.items():
            if len(files) > 1:
                del self._tools[name]
                twice = f"Two {self.folder} are called '{name}', in {files[0]} and {files[1]}."
                self._faults.append(f"{twice} Rename one, or delete a file that is a copy.")

    def _tools_in(self, path: Path) -> list[FunctionTool]:
        # A cached .pyc is trusted if the size and the second agree, which a quick edit can fool.
        wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            module = import_module(f"{self._package}.{path.stem}")
            self._modules.append(module)
            marks = (getattr(value, MARK, None) for value in list(vars(module).values()))
            found = [mark for mark in marks if isinstance(mark, FunctionTool)]
            # Reading the signatures now makes a bad type hint a fault of this file.
            for tool in found:
                _ = tool.params, tool.returns
            return found
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f" line {frame.lineno}" for frame in frames if frame.filename == str(path)]
            reason = describe(error).splitlines()[0]
            if "null bytes" in reason or "Non-UTF-8 code" in reason:
                reason = "It is not UTF-8 text. Save it as UTF-8."
            place = f"{self.folder}/{path.name}{''.join(lines[-1:])}"
            self._faults.append(f"{place} failed to load: {reason}")
            return []
        finally:
            sys.dont_write_bytecode = wrote_bytecode

    def _unload(self) -> None:
        if self._package:
            within = f"{self._package}."
            # A copy, since another thread may be importing.
            inner = [name for name in sys.modules.copy() if name.startswith(within)]
            for name in (*inner, self._package):
                sys.modules.pop(name, None)
        self._package, self._tools, self._faults = None, {}, []

    async def aclose(self) -> None:
        self._unload()


def _release(modules: list[ModuleType]) -> None:
    """Left to the collector, a file that a tool has kept open may be closed unwritten."""
    while modules:
        vars(modules.pop()).clear()

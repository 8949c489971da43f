"""The parent package of every loaded library.

Its modules are the cache's entries. So any process can import a library by its module's name, which
is how `pickle` finds a function.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

from opsmith import _cache

# Python's own finder would run an entry without checking it.
__path__: list[str] = []


def import_library(folder: Path) -> ModuleType:
    return importlib.import_module(f"{__name__}.{folder.name}")


class Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType | None:
        try:
            return super().get_code(fullname)
        except (EOFError, ValueError, TypeError):
            # The bytecode is damaged. It is written after the checksum, which cannot cover it.
            return self.source_to_code(self.get_data(self.path), self.path)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        parent, _, entry = name.rpartition(".")
        if parent != __name__:
            return None
        folder = _cache.libraries() / entry
        if not _cache.is_sound(folder):
            problem = f"{folder} is missing or damaged: call opsmith.load to build its ops again"
            raise ModuleNotFoundError(problem, name=name)
        source = str(folder / "__init__.py")
        return spec_from_file_location(name, source, loader=Loader(name, source))


sys.meta_path.append(_Finder)

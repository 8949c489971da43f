"""The parent package of every loaded library.

Its path is the cache. So any process can import a library by its module's name, which is how
`pickle` finds a function.
"""

import importlib
import sys
from pathlib import Path
from types import ModuleType

from opsmith import _cache

__path__ = [str(_cache.libraries())]


def import_library(folder: Path) -> ModuleType:
    parent = str(folder.parent)
    __path__[:] = [parent]
    # Python may have listed the cache before this library was in it.
    sys.path_importer_cache.pop(parent, None)
    return importlib.import_module(f"{__name__}.{folder.name}")

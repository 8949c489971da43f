"""The crates that op libraries link. No registry has them, so opsmith carries their sources."""

from opsmith import _native, _toml

KERNEL = "runtime/kernel"
DRIVER = "runtime/custom"
C_BUILDER = "runtime/cc"
FACADE = "runtime/facade"

_LOCK = "Cargo.lock"


def files(hand_written: bool) -> list[tuple[str, str]]:
    """Each one's path and text. Formulas need only the kernel crate."""
    prefix = "" if hand_written else f"{KERNEL}/"
    return [
        file for file in _native.crate_files() if file[0].startswith(prefix) and file[0] != _LOCK
    ]


def lock(own: _toml.Table) -> str:
    """Adds to a project's lock file the versions that opsmith was tested with."""
    ours = _toml.loads(dict(_native.crate_files())[_LOCK])
    packages = own.get("package", [])
    taken = {package["name"] for package in packages}
    needed = _closure(ours["package"], ["opsmith", "opsmith-cc"]) - taken
    added = [package for package in ours["package"] if package["name"] in needed]
    return _toml.dumps({"version": ours["version"], **own, "package": packages + added})


def _closure(packages: list[_toml.Table], names: list[str]) -> set[str]:
    found: set[str] = set()
    while new := set(names) - found:
        found |= new
        lists = (package.get("dependencies", []) for package in packages if package["name"] in new)
        names = [dependency.split()[0] for each in lists for dependency in each]
    return found

"""Builds a library, and puts it in the cache."""

import sys
import time
from pathlib import Path

from opsmith import _cache, _native
from opsmith._cache import folders, locks
from opsmith._inputs import Inputs, Snapshot
from opsmith._recipe import Recipe
from opsmith._toolchain import crate, settings, shipped, traces
from opsmith._toolchain.cargo import PROFILE, BuildFailure, Cargo, Outcome
from opsmith._toolchain.user_crate import FOLDER as USER_CRATE

_ATTEMPTS = 4


def build(recipe: Recipe) -> Path:
    """Gives the library's folder in the cache."""
    job = _Job(recipe)
    with locks.building_in(folders.make(job.folder)) as lock:
        if built := _cache.find(recipe):
            return built
        start = time.monotonic()
        is_first = not job.target.exists()
        _report(f"building {recipe.name}" + (" (the first build takes longer)" if is_first else ""))
        try:
            built = job.run(lock)
        except OSError as error:
            raise folders.no_room(str(error)) or error from None
        _report(f"built {recipe.name} in {time.monotonic() - start:.1f} s")
        return built


class _Job:
    def __init__(self, recipe: Recipe) -> None:
        """Finds all errors in the spec, before it asks for cargo."""
        self._recipe = recipe
        self._kernels = crate.Kernels.of(recipe)
        self.folder = _cache.build_folder(bool(self._kernels))
        self.target = self.folder / "target"
        crates = self.folder / "crates" / _cache.toolchain()
        self._layout = crate.Layout(self.folder / "library", crates, PROFILE, is_kept=False)
        self._likely = traces.likely_inputs(recipe.root, self._kernels)
        self._generate(self._likely.union(*_cache.known_inputs(recipe)).snapshot(recipe.root))
        self._cargo = Cargo()

    def run(self, lock: int) -> Path:
        recipe, package = self._recipe, self._layout.crate / "python"
        for _ in range(_ATTEMPTS):
            outcome = self._compile(lock)
            inputs = self._inputs(outcome)
            snapshot = inputs.snapshot(recipe.root)
            if snapshot == self._snapshot:
                outcome.binary.rename(package / _cache.BINARY)
                return _cache.publish(recipe, package, inputs, snapshot)
            # The build read a file that was not foreseen, or one was saved while it ran.
            self._generate(snapshot)
        raise RuntimeError(
            f"the sources in {recipe.root} kept changing while they were being built"
        )

    def _generate(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        revision = _cache.digest(snapshot) if snapshot else ""
        self._sources = crate.sources(self._recipe, self._layout, revision)

    def _compile(self, lock: int) -> Outcome:
        is_first = not self.target.exists()
        try:
            return self._run_cargo(lock)
        except BuildFailure as failure:
            if error := folders.no_room(failure.log):
                raise error from None
            if is_first or (self._kernels and not failure.shows_damage):
                raise self._explained(failure) from None
        # Cargo trusts its earlier output, which a crash or a full disk may have damaged.
        _report("the build failed, so trying again from scratch")
        folders.remove(self.target)
        return self._compile(lock)

    def _run_cargo(self, lock: int) -> Outcome:
        recipe, kernels, layout = self._recipe, self._kernels, self._layout
        _native.write_files(layout.shipped, shipped.files(bool(kernels)))
        folders.remove(layout.crate)
        crate.write(layout.crate, self._sources | crate.manifests(recipe, kernels, layout))
        with settings.of_build(recipe, kernels) as chosen:
            return self._cargo.build(layout.crate, self.target, layout.shipped, chosen, lock)

    def _inputs(self, outcome: Outcome) -> Inputs:
        if not self._kernels:
            return self._likely
        return self._likely.union(traces.inputs(self._recipe, outcome, self._layout.crate))

    def _explained(self, failure: BuildFailure) -> RuntimeError:
        log = failure.log.replace(str(self._layout.crate / USER_CRATE), str(self._recipe.root))
        if failure.advice or not self._kernels:
            advice = failure.advice or f"the generated crate is in {self._layout.crate}"
            return RuntimeError(f"cargo could not build the ops; {advice}.\n\n{log}")
        return RuntimeError(f"the kernels of {self._recipe.name} could not be built.\n\n{log}")


def _report(message: str) -> None:
    print(f"opsmith: {message}", file=sys.stderr, flush=True)

"""The build backend of projects that `opsmith new` makes: the hooks of PEP 517 and PEP 660.

A frontend such as pip calls them in the project's folder.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opsmith._cache.locks import in_use
from opsmith._native import SpecError
from opsmith._packaging import contents, sdist, wheel
from opsmith._packaging.metadata import Metadata
from opsmith._packaging.project import Project

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    with _project() as (project, metadata), in_use():
        return wheel.write(Path(wheel_directory), metadata, contents.built(project))


def build_editable(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    with _project() as (project, metadata), in_use():
        return wheel.write(Path(wheel_directory), metadata, contents.editable(project))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    with _project() as (project, metadata):
        return sdist.write(Path(sdist_directory), metadata, project)


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    with _project() as (_, metadata):
        return wheel.write_dist_info(Path(metadata_directory), metadata)


prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel


@contextmanager
def _project() -> Iterator[tuple[Project, Metadata]]:
    """The frontend shows all that a hook prints, and a traceback would bury a user's error."""
    try:
        project = Project(Path())
        yield project, Metadata(project)
    except SpecError as error:
        raise SystemExit(str(error)) from None
    except (OSError, RuntimeError) as error:
        raise SystemExit(f"error: {error}") from None

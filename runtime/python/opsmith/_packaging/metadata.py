"""What the [project] table of pyproject.toml says of a wheel or an sdist."""

import os
from pathlib import Path

from packaging.licenses import canonicalize_license_expression
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pyproject_metadata import ConfigurationError, License, StandardMetadata

from opsmith._packaging.project import Project
from opsmith._packaging.requirement import OPSMITH


class Metadata:
    def __init__(self, project: Project) -> None:
        self._root = project.root
        try:
            fields = StandardMetadata.from_pyproject(
                project.pyproject, project.root, allow_extra_keys=False
            )
            if isinstance(fields.license, str):
                fields.license = canonicalize_license_expression(fields.license)
        except (ConfigurationError, ValueError) as error:
            raise RuntimeError(f"pyproject.toml: {error}") from None
        if fields.dynamic:
            field = fields.dynamic[0]
            raise RuntimeError(f"pyproject.toml: `{field}` cannot be dynamic, so give its value")
        if not any(canonicalize_name(each.name) == "opsmith" for each in fields.dependencies):
            fields.dependencies.append(Requirement(OPSMITH))
            # Another version of opsmith may build an sdist's wheel, and would name itself.
            fields.dynamic_metadata.append("Requires-Dist")
        # An sdist needs 2.2, which promises that its wheel will have the same fields.
        if fields.auto_metadata_version == "2.1":
            fields.metadata_version = "2.2"
        self._fields = fields

    @property
    def stem(self) -> str:
        """How the names of archives start."""
        return f"{self._fields.canonical_name.replace('-', '_')}-{self._fields.version}"

    def core(self) -> bytes:
        """The text of METADATA and of PKG-INFO."""
        return bytes(self._fields.as_rfc822())

    def entry_points(self) -> str:
        fields = self._fields
        scripts = {"console_scripts": fields.scripts, "gui_scripts": fields.gui_scripts}
        if clash := scripts.keys() & fields.entrypoints.keys():
            message = f"the entry points `{min(clash)}` go in [project.scripts] or gui-scripts"
            raise RuntimeError(f"pyproject.toml: {message}")
        return "".join(
            f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in entries.items())
            for group, entries in (scripts | fields.entrypoints).items()
            if entries
        )

    def license_files(self) -> dict[str, Path]:
        """By their paths in the project."""
        license = self._fields.license
        files = [self._root / file for file in self._fields.license_files or []]
        files += [license.file] if isinstance(license, License) and license.file else []
        names = {os.path.relpath(file, self._root): file for file in files}
        return {name.replace("../", ""): file for name, file in names.items()}

    def files(self) -> list[Path]:
        """Those that the fields were read from."""
        readme = self._fields.readme
        return [*self.license_files().values(), *([readme.file] if readme and readme.file else [])]

"""Writes a wheel."""

import base64
import csv
import hashlib
import io
import re
import sysconfig
import time
import zipfile
from pathlib import Path

from opsmith._native import __version__
from opsmith._packaging.archive import mode, read, staged, timestamp
from opsmith._packaging.contents import Contents
from opsmith._packaging.metadata import Metadata

# The library links no Python, so any interpreter on the platform can load it.
_TAG = "py3-none-" + re.sub(r"[-. ]", "_", sysconfig.get_platform())


def write(folder: Path, metadata: Metadata, contents: Contents) -> str:
    """Gives the wheel's name."""
    name, record = f"{metadata.stem}-{_TAG}.whl", f"{metadata.stem}.dist-info/RECORD"
    listing = io.StringIO()
    rows = csv.writer(listing, lineterminator="\n")
    with staged(folder / name) as file, zipfile.ZipFile(file, "w") as archive:
        for path, content in [*sorted(contents.items()), *_dist_info(metadata).items()]:
            data = _add(archive, path, content)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
            rows.writerow([path, f"sha256={digest.decode()}", len(data)])
        rows.writerow([record, "", ""])
        _add(archive, record, listing.getvalue().encode())
    return name


def write_dist_info(folder: Path, metadata: Metadata) -> str:
    """Gives the name of the folder that it makes."""
    for path, content in _dist_info(metadata).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(read(content))
    return f"{metadata.stem}.dist-info"


def _dist_info(metadata: Metadata) -> Contents:
    about = f"Wheel-Version: 1.0\nGenerator: opsmith {__version__}\nRoot-Is-Purelib: false\n"
    files: Contents = {"METADATA": metadata.core(), "WHEEL": f"{about}Tag: {_TAG}\n".encode()}
    if entry_points := metadata.entry_points():
        files["entry_points.txt"] = entry_points.encode()
    files |= {f"licenses/{name}": file for name, file in metadata.license_files().items()}
    return {f"{metadata.stem}.dist-info/{name}": content for name, content in files.items()}


def _add(archive: zipfile.ZipFile, path: str, content: bytes | Path) -> bytes:
    data, entry = read(content), zipfile.ZipInfo(path, time.gmtime(timestamp())[:6])
    entry.external_attr = (0o100000 | mode(content)) << 16
    archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return data

"""This installation of sparsebench, for another environment. It is on no index, so a name would not find it."""

import hashlib
import json
from base64 import urlsafe_b64encode
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from zipfile import ZIP_DEFLATED, ZipFile

_WHEEL = "Wheel-Version: 1.0\nGenerator: sparsebench\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def public_address() -> str | None:
    """The address that it was installed from, for pip, unless that was on this machine. It holds no password."""
    origin = json.loads(distribution("sparsebench").read_text("direct_url.json") or "{}")
    parts = urlsplit(origin.get("url", ""))
    if parts.scheme not in ("http", "https"):
        return None
    address = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()
    if "vcs_info" in origin:
        return f"{origin['vcs_info']['vcs']}+{address}@{origin['vcs_info']['commit_id']}"
    return address


def wheel_name() -> str:
    """The file name that pip expects."""
    return f"sparsebench-{distribution('sparsebench').version}-py3-none-any.whl"


def pack_wheel(path: Path) -> None:
    """Write a wheel of the files that are running now."""
    installed, package = distribution("sparsebench"), Path(__file__).parents[1]
    info = f"sparsebench-{installed.version}.dist-info"
    contents = {
        file.relative_to(package.parent).as_posix(): file.read_bytes()
        for file in sorted(package.rglob("*"))
        if file.is_file() and "__pycache__" not in file.relative_to(package).parts
    }
    contents[f"{info}/METADATA"] = (installed.read_text("METADATA") or installed.read_text("PKG-INFO") or "").encode()
    contents[f"{info}/entry_points.txt"] = (installed.read_text("entry_points.txt") or "").encode()
    contents[f"{info}/WHEEL"] = _WHEEL.encode()
    record = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in contents.items()]
    contents[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    with ZipFile(path, "x", ZIP_DEFLATED) as wheel:
        for name, content in contents.items():
            wheel.writestr(name, content)


def _digest(content: bytes) -> str:
    return urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()

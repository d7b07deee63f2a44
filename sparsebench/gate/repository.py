"""The git repository that is measured."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Repository:
    """A working tree."""

    root: Path

    @classmethod
    def around(cls, folder: Path) -> Self:
        """The repository that holds `folder`."""
        done = _git(folder, "rev-parse", "--show-toplevel")
        if done.returncode == 0:
            return cls(Path(done.stdout.strip()).resolve())
        if any((place / ".git").exists() for place in (folder, *folder.parents)):
            raise ValueError(f"git refuses this repository: {done.stderr}")
        raise ValueError("This folder is in no git repository. Run `sparsebench init MODULE:CLASS` in your package's.")

    def commit(self, name: str) -> str:
        """The full hash."""
        done = _git(self.root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        if done.returncode:
            raise ValueError(f"{name!r} is not a commit here. A shallow clone may have to fetch it first.")
        return done.stdout.strip()

    def read(self, commit: str, path: str) -> str | None:
        """A file's text at a commit, if it is there."""
        done = _git(self.root, "show", f"{commit}:{path}")
        return None if done.returncode else done.stdout

    def has_uncommitted_changes(self) -> bool:
        """Whether a tracked file differs from HEAD's."""
        return bool(_git(self.root, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no").stdout)


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", "-C", folder, *arguments], capture_output=True, encoding="utf-8", check=False)

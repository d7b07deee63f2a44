"""A commit, built and installed by asv in an environment of its own.

asv reads the current folder and prints as it goes, so it works in a process of its own, which runs this module.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple


class Installation(NamedTuple):
    """How to run a commit's code."""

    python: str
    variables: dict[str, str]  # those that asv gives a benchmark
    checkout: str  # the commit's files


def install(root: Path, configuration: dict[str, Any], commit: str, side: str, scratch: Path) -> Installation:
    """Each side's environment stays in the repository's `.asv/gate/` for the next run."""
    folder = scratch / side
    folder.mkdir()
    places = {"repo": str(root), "env_dir": str(root / ".asv" / "gate" / side)}
    (folder / "asv.conf.json").write_text(json.dumps(configuration | places), encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "-m", __name__, commit],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    if done.returncode:
        print(done.stdout, file=sys.stderr)
        raise ValueError(f"asv could not build and install {side.upper()}, {commit[:8]}; its output is above.")
    return Installation(**json.loads((folder / "installation.json").read_text(encoding="utf-8")))


def _install_here(commit: str) -> Installation:
    import asv.plugin_manager  # noqa: F401 (loads asv's kinds of environment and of repository)
    from asv.config import Config
    from asv.console import log
    from asv.environment import get_environments
    from asv.repo import get_repo

    import sparsebench.gate.plugin  # noqa: F401 (adds ours)

    log.enable()
    configuration = Config.load()
    repository, environment = get_repo(configuration), next(get_environments(configuration, None))
    if not environment.can_install_project():
        sys.exit("The gate needs an environment_type that installs each commit, such as virtualenv.")
    environment.create()
    environment.install_project(configuration, repository, commit)
    environment.checkout_project(repository, commit)  # without what the build left there
    variables = environment.env_vars | environment._global_env_vars
    return Installation(environment.find_executable("python"), variables, environment._build_root)


if __name__ == "__main__":
    from asv.util import ProcessError, UserError

    try:
        Path("installation.json").write_text(json.dumps(_install_here(sys.argv[1])._asdict()), encoding="utf-8")
    except (ProcessError, UserError) as error:
        sys.exit(str(error))

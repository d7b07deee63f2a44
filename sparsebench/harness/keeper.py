"""A script that runs a command, and ends all that it started once the command or its owner has ended.

    python keeper.py OWNER_PID COMMAND...

It is a process of its own because a killed owner cannot clean up, and because no thread of the command can run
while compiled code holds the GIL.
"""

import ctypes
import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36  # from <linux/prctl.h>: orphaned descendants become this process's children
_POLL_SECONDS = 0.1


def _running(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def kill_descendants(pid: int) -> bool:
    """Kill a process's children, their children and so on. Return whether any was running."""
    try:
        descendants = [child for child in psutil.Process(pid).children(recursive=True) if _running(child)]
    except psutil.NoSuchProcess:
        return False
    killed = False
    for child in descendants:
        with suppress(psutil.Error):
            child.kill()
            killed = True
    return killed


def keep(owner: psutil.Process, command: list[str]) -> None:
    """Run the command for as long as the owner lives."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    child = subprocess.Popen(command, start_new_session=True)
    try:
        while child.poll() is None and _running(owner):
            with suppress(subprocess.TimeoutExpired):
                child.wait(_POLL_SECONDS)
    finally:
        while kill_descendants(os.getpid()):  # one may have forked as it was killed
            pass
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)  # orphans, where they cannot be adopted
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass


if __name__ == "__main__":
    with suppress(psutil.NoSuchProcess, KeyboardInterrupt):
        keep(psutil.Process(int(sys.argv[1])), sys.argv[2:])

"""The asv suite. asv's fork server imports this once, so the slow imports are done here."""

import hashlib
import os
from importlib.util import find_spec
from pathlib import Path

# Reinstalling leaves Numba's cache in place, and it could then serve another commit's code. So each version of
# the kernels gets its own folder, whatever the package does. This must be set before Numba is imported.
if "ASV_ENV_DIR" in os.environ:
    _sources = sorted((Path(find_spec("sparsebench").origin).parent / "kernels").rglob("*.py"))
    _digest = hashlib.sha256(b"".join(path.read_bytes() for path in _sources)).hexdigest()[:16]
    os.environ["NUMBA_CACHE_DIR"] = str(Path(os.environ["ASV_ENV_DIR"], "numba-cache", _digest))

import numba
import scipy.signal  # noqa: F401
import sklearn.linear_model  # noqa: F401

numba.njit(lambda: 0)()  # Numba loads most of itself at the first call

"""An asv plugin, named in `asv.conf.json`. With it `asv run` needs no earlier step, on any system."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from asv import runner
from asv.machine import Machine, MachineCollection
from asv.plugins.virtualenv import Virtualenv
from asv.util import UserError

from sparsebench.gate.distribution import pack_wheel, wheel_name

_asv_load_machine = Machine.load


class WithSparsebench(Virtualenv):
    """The environment type "sparsebench": a virtualenv that also holds the sparsebench that runs asv."""

    tool_name = "sparsebench"

    def create(self) -> None:
        """It is installed anew for each command, so the benchmark classes are never older than the gate."""
        if self._is_setup:
            return
        super().create()
        with TemporaryDirectory() as folder:
            wheel = Path(folder, wheel_name())
            pack_wheel(wheel)
            self.run(["-m", "pip", "install", "--no-deps", "--no-compile", "--force-reinstall", str(wheel)])


def _load_machine(machine_name: str | None = None, interactive: bool = False, **options: Any) -> Any:
    """Where asv would ask about an unknown machine, record its own default answers."""
    name = machine_name or Machine.get_unique_machine_name()
    try:
        MachineCollection.load(name)
    except UserError:
        if interactive:
            MachineCollection.save(name, Machine.get_defaults() | {"machine": name})
    return _asv_load_machine(machine_name=machine_name, **options)


def setup() -> None:
    """asv calls this when it loads the plugin. It has no setting for either change."""
    Machine.load = staticmethod(_load_machine)
    if not hasattr(os, "fork"):  # the fork server saves seconds a benchmark, but Windows has none
        runner.get_spawner = lambda environment, folder, launch_method: runner.Spawner(environment, folder)

"""`python -m sparsebench.gate.launch ARGUMENTS`: asv, with the machine file of the current folder.

asv has no option for this, and would otherwise prompt, or write to the user's own `~/.asv-machine.json`.
"""

from pathlib import Path

if __name__ == "__main__":
    from asv.machine import MachineCollection
    from asv.main import main

    MachineCollection.get_machine_file_path = staticmethod(lambda: str(Path("machine.json").resolve()))
    main()

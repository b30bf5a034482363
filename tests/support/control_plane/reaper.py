"""Outlives a killed test process to end its servers and remove their folder.

Reads "+PID" and "-PID" lines. Standard input closes however the test process ends.
"""

import contextlib
import os
import shutil
import signal
import sys

if __name__ == "__main__":
    running = set()
    for line in sys.stdin:
        (running.add if line[0] == "+" else running.discard)(int(line[1:]))
    for pid in running:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    shutil.rmtree(sys.argv[1], ignore_errors=True)

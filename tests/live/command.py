"""Runs kubeplace as a process of its own, against a test control plane only."""

import os
import subprocess
import sys
import threading

from tests.support.control_plane import wait_until

_MAIN = "from kubeplace.solver.cli.main import main; main()"


class Command:
    """A context manager that starts the command at once. `output` holds both streams."""

    def __init__(self, kubeconfig, *arguments, answer="", echo=False):
        self.output = ""
        self._echo = echo
        self._process = subprocess.Popen(
            [sys.executable, "-c", _MAIN, *map(str, arguments)],
            env={**os.environ, "KUBECONFIG": str(kubeconfig), "COLUMNS": "1000"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._process.stdin.write(answer)
        self._process.stdin.close()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self.finish()

    def _read(self):
        with self._process.stdout as lines:
            for line in lines:
                self.output += line
                if self._echo:
                    print(line, end="", flush=True)

    def wait_for(self, text):
        wait_until(lambda: text in self.output or not self._reader.is_alive(), repr(text), interval=0.002)
        assert text in self.output, self.output

    def signal(self, number):
        self._process.send_signal(number)

    def finish(self, timeout=300):
        """Returns the exit status."""
        self.status = self._process.wait(timeout)
        self._reader.join()
        assert "Traceback" not in self.output, self.output
        return self.status


def run(kubeconfig, *arguments, status=0, timeout=300, **options):
    """Returns the output, once the command has ended with `status`."""
    with Command(kubeconfig, *arguments, **options) as command:
        assert command.finish(timeout) == status, command.output
    return command.output

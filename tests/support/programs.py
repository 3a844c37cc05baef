"""System programs and `predinf` itself, run as children."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile

import pytest

from tests.support.waiting import DEADLINE_SECONDS, wait_until

PREDINF = (sys.executable, "-m", "predinf_service")


def need_program(name):
    """Return the program's path, or skip the test. Debian keeps servers in sbin."""
    path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if path is None:
        pytest.skip(f"needs the program {name}")
    return path


def child_environment(extra=None):
    """This process's environment, less any settings that its user keeps for predinf."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PREDINF_")}
    return inherited | {key: str(value) for key, value in (extra or {}).items()}


def run_predinf(*arguments, env=None, input="", cwd=None):
    """Run a command to its end. Returns a CompletedProcess with text output."""
    return subprocess.run(
        [*PREDINF, *map(str, arguments)],
        env=child_environment(env),
        input=input,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=2 * DEADLINE_SECONDS,
    )


def error_line(result):
    """Assert that a command failed with one line and no traceback, and return the line."""
    assert result.returncode != 0, result.stdout
    lines = result.stderr.splitlines()
    assert len(lines) == 1, result.stderr
    return lines[0]


class Child:
    """A running program whose output is kept. As a context manager, it is killed on exit."""

    def __init__(self, *command, env=None, cwd=None):
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (closed by `close`)
        self.process = subprocess.Popen(
            list(map(str, command)),
            env=child_environment(env),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.STDOUT,
        )
        self.pid = self.process.pid

    @property
    def output(self):
        """Standard output and standard error so far."""
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    @property
    def running(self):
        return self.process.poll() is None

    def wait_until(self, condition, what="the condition"):
        """Poll, but fail at once, with the program's output, if it ends first."""

        def check():
            was_running = self.running
            try:
                result = condition()
            except OSError:
                result = None
            assert result or was_running, f"the program ended before {what}:\n{self.output}"
            return result

        return wait_until(check, what)

    def wait_for_output(self, text):
        self.wait_until(lambda: text in self.output, f"the output {text!r}")

    def wait(self):
        return self.process.wait(DEADLINE_SECONDS)

    def send(self, signal_number):
        self.process.send_signal(signal_number)

    def stop(self, signal_number=signal.SIGTERM):
        """Signal the program and return its exit code."""
        self.send(signal_number)
        return self.wait()

    def kill(self):
        self.stop(signal.SIGKILL)

    def close(self):
        self.kill()
        self._log.close()

    def __enter__(self):
        return self

    def __exit__(self, error_type, *_):
        if error_type is not None:
            print(self.output)
        self.close()

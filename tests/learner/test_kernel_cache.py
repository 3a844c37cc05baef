import shutil
import subprocess
import sys
from pathlib import Path

from predinf_stream import kernel

OUTER = """
from package.inner import answer
from package.kernel import kernel

@kernel
def ask():
    return answer()

print(ask(), sum(ask.stats.cache_hits.values()))
"""
INNER = """
from package.kernel import subkernel

@subkernel
def answer():
    return {}
"""


def test_an_edit_to_a_called_file_is_not_hidden_by_the_cache(tmp_path):
    (package := tmp_path / "package").mkdir()
    shutil.copy(Path(kernel.__file__), package)
    (package / "outer.py").write_text(OUTER)

    def answer_and_cache_hits(answer):
        (package / "inner.py").write_text(INNER.format(answer))
        command = [sys.executable, "-B", "-c", "import package.outer"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert answer_and_cache_hits(1) == ["1", "0"]
    assert answer_and_cache_hits(1) == ["1", "1"]
    assert answer_and_cache_hits(2) == ["2", "0"]

import subprocess
import sys

SCRIPT = """
import gc
from numba.core.registry import CPUDispatcher
from predinf_service.engine import warm_up

warm_up()
for each in gc.get_objects():
    if isinstance(each, CPUDispatcher) and each.__module__.startswith("predinf"):
        print(each.__module__.removeprefix("predinf_stream."), each.__name__, len(each.signatures))
"""
ONLY_IN_THE_LIBRARY = {
    "machine.unifilar code_length",
    "predict.step score",
    "processes.ising _sweep",
}
# The web thread loads these when a hierarchy is first asked for.
FOR_THE_HIERARCHY = {
    "information.anneal _information",
    "information.anneal _merge_states",
    "information.partitions _move_histories",
}
CALLED_BY_KERNELS = {"machine.bottleneck blahut_arimoto_given", "refit.beliefs _expect"}


def test_every_kernel_of_readings_refits_and_forecasts_is_loaded_once():
    lines = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).splitlines()
    versions = dict(line.rsplit(" ", 1) for line in lines)
    assert versions["detect.kernels take_number"] == "1"
    others = {name for name, count in versions.items() if count != "1"}
    assert others <= ONLY_IN_THE_LIBRARY | FOR_THE_HIERARCHY | CALLED_BY_KERNELS

"""Filling numba's cache, so that children do not each compile the kernels."""

from predinf_stream import Stream


def compile_kernels():
    for values in (["a", "b", "b"] * 200, [float(i * i % 101) for i in range(600)]):
        stream = Stream()
        stream.extend(values)
        stream.update(values[0])
        stream.refit()
        stream.predict()
        stream.information()

"""Loads the library into a Python whose arrays and threads exist already."""

import ctypes
import sys
import threading

import numpy

early = numpy.ones(8 << 20)
done = threading.Event()


def churn() -> None:
    while not done.is_set():
        numpy.ones(5 << 20, numpy.uint8)


thread = threading.Thread(target=churn, daemon=True)
thread.start()

omh = ctypes.CDLL(sys.argv[1])
null = ctypes.CDLL(sys.argv[2])
null.omh_null_registrar.restype = ctypes.c_size_t
cache = ctypes.c_void_p()
assert omh.omh_init() == 0
attr = (ctypes.c_size_t * 4)(32, null.omh_null_registrar(), 0, 0)
assert omh.omh_cache_create(attr, ctypes.byref(cache)) == 0
done.set()
thread.join()


def use(function: str, address: int) -> bool:
    ref = ctypes.c_void_p()
    if omh[function](cache, ctypes.c_void_p(address), ctypes.c_size_t(1), 0, ctypes.byref(ref)):
        return False
    omh.omh_cache_put(cache, ref)
    return True


arrays = [early, numpy.ones(8 << 20)]
del early
while arrays:
    middle = arrays[-1].ctypes.data + arrays[-1].nbytes // 2
    assert use("omh_cache_get", middle) and use("omh_cache_lookup", middle)
    arrays.pop()
    assert not use("omh_cache_lookup", middle)

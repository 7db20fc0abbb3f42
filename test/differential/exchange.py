"""An mpi4py job for two ranks. It moves numpy arrays as programs do, and prints what arrived."""

import zlib

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
peer = 1 - world.rank
SIZES = (8, 1 << 10, 1 << 13, 1 << 15, 1 << 17)
sums = {}


def note(name, array):
    sums[name] = zlib.crc32(array, sums.get(name, 0))


def filled(size, step):
    return np.arange(size, dtype=float) + 1000 * step + world.rank


def swap(name, out, into):
    world.Sendrecv(out, peer, recvbuf=into, source=peer)
    if not np.array_equal(into - peer, out - world.rank):
        print(f"{name}: a message of {out.nbytes} bytes arrived corrupt", flush=True)
    note(name, into)


for size in SIZES:
    out, into = np.empty(size), np.empty(size)
    for step in range(4):
        out[:] = filled(size, step)
        swap("reused", out, into)
        swap("slices", out[step : size // 2 + step], into[: size // 2])
    for step in range(4):
        swap("temporary", filled(size, step), np.empty(size))
    world.Allreduce(out, into)
    note("allreduce", into)
    note("pickled", world.bcast(out, root=1))

exposed, source = np.zeros(1 << 15), np.empty(1 << 15)
window = MPI.Win.Create(exposed, comm=world)
for step in range(4):
    source[:] = filled(source.size, step)
    window.Fence()
    window.Put(source, peer)
    window.Fence()
    note("window", exposed)
window.Free()

for rank, theirs in enumerate(world.gather(sums) or ()):
    for name, value in theirs.items():
        print(f"rank {rank}, {name}: {value:08x}", flush=True)

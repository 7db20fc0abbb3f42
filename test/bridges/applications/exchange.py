"""Passes NumPy arrays round a ring. Some are reused and some are new each step, as in a solver."""
import hashlib

import numpy as np
from mpi4py import MPI

STEPS = 600
LENGTHS = (1 << 10, 1 << 14, 1 << 17, 1 << 20)


def main() -> None:
    world = MPI.COMM_WORLD
    right, left = (world.rank + 1) % world.size, (world.rank - 1) % world.size
    state = np.arange(1 << 16, dtype=np.uint64) + np.uint64(world.rank)
    total = np.empty_like(state)
    for step in range(STEPS):
        length = LENGTHS[step % len(LENGTHS)] + step
        outgoing = np.full(length, step + world.rank, dtype=np.uint64)
        incoming = np.empty_like(outgoing)
        world.Sendrecv(outgoing, dest=right, recvbuf=incoming, source=left)
        if (incoming != step + left).any():
            world.Abort(1)
        world.Allreduce(state, total)
        state += total + incoming.sum()
    if world.rank == 0:
        print("digest", hashlib.sha256(state.tobytes()).hexdigest())


main()

"""Writes one HDF5 file from all ranks, in each way that HDF5 has, and prints a digest of it."""
import contextlib
import hashlib

import h5py
import numpy
from mpi4py import MPI

world, digest = MPI.COMM_WORLD, hashlib.sha256()
layouts = {"plain": {}, "chunked": {"chunks": (64, 64)}, "packed": {"chunks": (64, 64), "compression": "gzip"}}
with h5py.File("data.h5", "w", driver="mpio", comm=world) as file:
    for step in range(12):
        for name, layout in layouts.items():
            data = file.create_dataset(f"{name}{step}", (256, 256 * world.size), "f8", **layout)
            with data.collective if step % 2 or name == "packed" else contextlib.nullcontext():
                data[:, world.rank::world.size] = numpy.random.default_rng(step + world.rank).random((256, 256))
with h5py.File("data.h5", "r", driver="mpio", comm=world) as file:
    for name in sorted(file):
        with file[name].collective:
            digest.update(file[name][:].tobytes())
if world.rank == 0:
    print("digest", digest.hexdigest())

"""Messages from mpi4py or PETSc. Each rank writes how many it sent and received to counted.RANK."""
import sys

import numpy
from mpi4py import MPI

LENGTH = 4096  # doubles in a message, which nothing else sends
world = MPI.COMM_WORLD
rounds = int(sys.argv[2])


def with_mpi4py():
    out, into = numpy.ones(LENGTH), numpy.empty(LENGTH)
    for _ in range(rounds):
        request = world.Isend(out, 1 - world.rank)
        world.Recv(into, 1 - world.rank)
        request.Wait()
    return 2 * rounds


def with_petsc():
    """Conjugate gradients on a grid that is cut along a line of LENGTH points."""
    from petsc4py import PETSc

    PETSc.Log.begin()
    grid = PETSc.DMDA().create([LENGTH, 16], proc_sizes=[1, 2], stencil_type="star", stencil_width=1)
    matrix, right, answer = grid.createMatrix(), grid.createGlobalVec(), grid.createGlobalVec()
    right.setRandom()
    matrix.setDiagonal(right)
    solver = PETSc.KSP().create()
    solver.setType("cg")
    solver.getPC().setType("none")
    solver.setOperators(matrix)
    solver.setTolerances(rtol=0, atol=0, max_it=rounds)
    right.set(1)
    solver.solve(right, answer)
    return int(PETSc.Log.Event("MatMult").getPerfInfo()["numMessages"])


with open(f"counted.{world.rank}", "w") as counted:
    print({"mpi4py": with_mpi4py, "petsc": with_petsc}[sys.argv[1]](), file=counted)

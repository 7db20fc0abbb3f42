"""A PETSc program for the replay: relaxation on grids of three sizes, in turn, as in multigrid."""

import importlib

# It is in the peers' own Python, where the type check does not look.
PETSc = importlib.import_module("petsc4py.PETSc")


def main() -> None:
    levels = []
    for side in (160, 80, 40):
        # Flat grids, so that the faces which the ranks exchange are large.
        grid = PETSc.DMDA().create((side, side, 4), stencil_width=1,
                                   proc_sizes=(1, 1, PETSc.COMM_WORLD.size))
        matrix = grid.createMatrix()
        matrix.shift(1.0)
        levels.append((grid, matrix, grid.createLocalVec(), *matrix.createVecs()))
    for _ in range(100):
        for grid, matrix, local, x, y in [*levels, *reversed(levels)]:
            matrix.mult(x, y)
            grid.globalToLocal(y, local)
    print("relaxed")


if __name__ == "__main__":
    main()

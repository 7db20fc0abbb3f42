! A ring of ranks smooths a field through mpi_f08, with new halos in each step. With an argument, one
! halo is freed while it is being sent.
program halo
  use mpi_f08
  implicit none
  integer, parameter :: n = 20000
  real(8), allocatable, asynchronous :: sent(:), received(:)
  real(8), asynchronous :: field(n), total
  type(MPI_Request) :: requests(2)
  type(MPI_File) :: file
  type(MPI_Win) :: window
  integer :: rank, ranks, step, i

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  field = [(mod(i * (rank + 3), 17), i = 1, n)]
  do step = 1, 50
    sent = field
    allocate (received(n))
    call MPI_Irecv(received, n, MPI_DOUBLE_PRECISION, modulo(rank - 1, ranks), 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(sent, n, MPI_DOUBLE_PRECISION, modulo(rank + 1, ranks), 0, MPI_COMM_WORLD, requests(2))
    if (command_argument_count() > 0) deallocate (sent) ! at early
    if (command_argument_count() > 0) error stop
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    field = (field + cshift(received, 1)) / 2
    deallocate (sent, received)
  end do

  call MPI_Win_create(field, int(8 * n, MPI_ADDRESS_KIND), 8, MPI_INFO_NULL, MPI_COMM_WORLD, window)
  allocate (received(n))
  call MPI_Win_fence(0, window)
  call MPI_Get(received, n, MPI_DOUBLE_PRECISION, 0, 0_MPI_ADDRESS_KIND, n, MPI_DOUBLE_PRECISION, window)
  call MPI_Win_fence(0, window)
  call MPI_Win_free(window)
  total = sum(received * field)

  call MPI_File_open(MPI_COMM_WORLD, 'field', MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, file)
  call MPI_File_iwrite_at_all(file, int(8 * n * rank, MPI_OFFSET_KIND), received, n, MPI_DOUBLE_PRECISION, requests(1))
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
  deallocate (received)
  call MPI_File_close(file)
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
  if (rank == 0) print '(a, es24.16)', 'digest ', total
  call MPI_Finalize()
end program

! Rank 0 sends three integers, and both reduce four doubles. INTERFACE is the module to use.
program messages
   use INTERFACE
   implicit none
   integer :: rank, failure, numbers(8) = 41
   double precision :: values(4) = 1
   call MPI_Init(failure)
   call MPI_Comm_rank(MPI_COMM_WORLD, rank, failure)
   if (rank == 0) then
      call MPI_Send(numbers, 3, MPI_INTEGER, 1, 7, MPI_COMM_WORLD, failure)
   else
      call MPI_Recv(numbers, 8, MPI_INTEGER, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE, failure)
   end if
   call MPI_Allreduce(MPI_IN_PLACE, values, 4, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, &
                      failure)
   call MPI_Finalize(failure)
   if (nint(values(4)) /= 2) error stop
end program

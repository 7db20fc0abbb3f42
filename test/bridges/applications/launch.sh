# shellcheck shell=bash
# Four unmodified MPI programs, each sized for two ranks and a few seconds. Source this file.
#
#   application_missing NAME     prints the Debian package that NAME lacks, if any
#   application_prepare NAME     writes its input into the current folder, and sets the array
#                                application_command: what follows "mpirun -np 2"
#   application_result NAME LOG  prints what must be the same in every run, from the run's output
#                                and the current folder; fails if the program's own checks did
# shellcheck disable=SC2034 # the variables are for whoever sources this
applications=(netpipe hpcc lammps mpi4py)
application_folder=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
hpcc_example=/usr/share/doc/hpcc/examples/_hpccinf.txt
lammps_example=/usr/share/lammps/examples/melt/in.melt

application_missing() {
	case $1 in
	netpipe) command -v NPopenmpi >/dev/null || echo netpipe-openmpi ;;
	hpcc) [ -f "$hpcc_example" ] || echo hpcc ;;
	lammps) command -v lmp >/dev/null && [ -f "$lammps_example" ] || echo lammps lammps-examples ;;
	mpi4py) /usr/bin/python3 -c 'import mpi4py, numpy' 2>/dev/null || echo python3-mpi4py python3-numpy ;;
	esac
}

application_prepare() {
	case $1 in
	netpipe) # -i checks every byte. A fixed count, or it would always take the same time.
		application_command=(NPopenmpi -i -p 0 -n 200 -u 1048576 -o netpipe.out) ;;
	hpcc) # The packaged input, smaller, on a grid of 1 by 2.
		sed 's/^2\( *Ps\)/1\1/; s/^1000\( *Ns\)/500\1/' "$hpcc_example" >hpccinf.txt
		rm -f hpccoutf.txt
		application_command=(hpcc) ;;
	lammps)
		sed 's/^run.*/run 1000/' "$lammps_example" >in.melt
		application_command=(lmp -in in.melt -log none) ;;
	mpi4py)
		application_command=(/usr/bin/python3 "$application_folder/exchange.py") ;;
	esac
}

application_result() {
	case $1 in
	netpipe) ! grep -qi 'fail' "$2" && grep -o '[0-9]* bytes.*Integrity check passed' "$2" ;;
	hpcc) grep -qx Success=1 hpccoutf.txt &&
		grep -E '^(Success|HPL_(RnormI|Xnorm1|XnormI)|PTRANS_residual|MPIFFT_maxErr|MPIRandomAccess_Errors)=' hpccoutf.txt ;;
	lammps) sed -n '/^ *Step/,/^Loop time/p' "$2" | grep -E '^ +[0-9]+ ' ;;
	mpi4py) grep '^digest ' "$2" ;;
	esac
}

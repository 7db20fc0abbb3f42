#!/usr/bin/env bash
# The module file and Slurm's task prolog set what omh env prints, and the module unloads cleanly.
# shellcheck source=test/protect/common.sh
. "${top_srcdir:?}/test/protect/common.sh"
version=$(omh --version | awk '{ print $NF }')
grep -q "^Version: *$version$" "$top_srcdir/contrib/site/opal_memhooks.spec" || fail "the RPM spec is old"
grep -q "version(\"$version\"" "$top_srcdir/contrib/site/package.py" || fail "the Spack recipe is old"

module() {
	eval "$("$tool" sh "$@")"
}

# Each tool keeps notes of its own.
variables() {
	env | grep -Ev '^(_|(LMOD|MODULES|LOADEDMODULES|SHLVL|MANPATH)[A-Z_]*=)' | sort
}

# Beside an MPI's module that has a preload and a component path too, in either order each way.
any_order() {
	variables >before
	for first in opal_memhooks mpi; do
		second=$([ $first = mpi ] && echo opal_memhooks || echo mpi)
		module load opal_memhooks
		printenv LD_PRELOAD | diff by-env - || fail "the module differs from omh env"
		ends 0 env true
		silent
		[ $first = opal_memhooks ] || module unload opal_memhooks
		module load mpi
		[ $first = opal_memhooks ] || module load opal_memhooks
		module unload $first
		[ "$LD_PRELOAD" = "$([ $first = mpi ] && cat by-env || echo libm.so.6)" ] ||
			fail "unloading $first left LD_PRELOAD=$LD_PRELOAD"
		module unload "$second"
		variables | diff before - || fail "$tool left that behind"
	done
}

# Lmod drops an entry that PATH has twice.
PATH=$(tr : '\n' <<<"$PATH" | awk '!seen[$0]++' | paste -sd :)
mkdir -p modules/{opal_memhooks,mpi}
printf '#%%Module1.0\nappend-path LD_PRELOAD libm.so.6\nsetenv OMPI_MCA_mca_base_component_path /mine\n' >modules/mpi/1
export MODULEPATH=$scratch/modules HOME=$scratch
# The libraries as they would be installed, in a folder with a space too.
for libdir in "$scratch/lib" "$scratch/my lib"; do
	mkdir "$libdir"
	cp -d "$libs"/libopal_memhooks*.so* "$libdir"
	(eval "$(LD_LIBRARY_PATH=$libdir:$libs omh env)" && printenv LD_PRELOAD >by-env)

	sed "s|^libdir=.*|libdir='$libdir'|" "$top_builddir/contrib/site/slurm-task-prolog" >prolog
	ends 0 env SLURM_STEP_TASKS_PER_NODE=2 sh prolog
	grep -Fqx "export LD_PRELOAD=$(<by-env)" out || fail "the task prolog differs from omh env"
	ends 0 env -u SLURM_STEP_TASKS_PER_NODE sh prolog
	printed ''

	sed "s|^set libdir .*|set libdir {$libdir}|" "$top_builddir/contrib/site/$version" \
		>"modules/opal_memhooks/$version"
	# Debian installs only one of the two. LMOD_CMD may name an unpacked Lmod.
	for tool in modulecmd "${LMOD_CMD:-/usr/share/lmod/lmod/libexec/lmod}"; do
		if command -v "$tool" >/dev/null; then (any_order); else echo "SKIP: $tool is not installed"; fi
	done
done

#!/usr/bin/env bash
# The module file loads, sets what omh env prints, and unloads.
# shellcheck source=test/protect/common.sh
. "${top_srcdir:?}/test/protect/common.sh"
modulecmd=$(command -v modulecmd) || skip "Environment Modules is not installed"
version=$(omh --version | awk '{ print $NF }')
grep -q "^Version: *$version$" "$top_srcdir/contrib/site/opal_memhooks.spec" || fail "the RPM spec is old"
grep -q "version(\"$version\"" "$top_srcdir/contrib/site/package.py" || fail "the Spack recipe is old"

# The libraries as they would be installed, in a folder with a space too.
for libdir in "$scratch/lib" "$scratch/my lib"; do
	mkdir -p "$libdir/opal_memhooks/openmpi" modules/opal_memhooks
	cp -d "$libs"/libopal_memhooks*.so* "$libdir"
	sed "s|^set libdir .*|set libdir {$libdir}|" "$top_builddir/contrib/site/$version" \
		>"modules/opal_memhooks/$version"
	export MODULEPATH=$scratch/modules LD_LIBRARY_PATH=$libdir OMPI_MCA_mca_base_component_path=/mine
	ours='^(LD_PRELOAD|OMPI_MCA_opal_mca_base_component_path)='

	(eval "$(omh env)" && env | grep -E "$ours" | sort >by-env)
	eval "$("$modulecmd" sh load opal_memhooks)"
	ends 0 env true
	silent
	env | grep -E "$ours" | sort | diff by-env - || fail "the module differs from omh env"
	eval "$("$modulecmd" sh unload opal_memhooks)"
	! env | grep -E "$ours" || fail "the module left that behind"
done

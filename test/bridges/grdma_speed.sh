#!/usr/bin/env bash
# What the bridge costs Open MPI's grdma: medians of interleaved runs, as ratios to stock.
# shellcheck source=test/bridges/common.sh
. "${top_srcdir:?}/test/bridges/common.sh"
export LC_ALL=C OPAL_MEMHOOKS_REPORT=off
need "${MPIRUN:-mpirun}"
find_components
read -ra flags <<<"$(pkg-config --cflags --libs ompi-c)"
compile -O2 -o "$scratch/speed" "$here/grdma_speed.c" "$here/grdma.c" "${flags[@]}" -lopen-pal

# measure MODE OPTIONS...
measure() {
	mpi_alone "${@:2}" "$scratch/speed" | sed "s/^/$1|/"
}
for _ in {1..15}; do
	measure stock
	measure hook "${bridge[@]}"
	measure memory "${bridge[@]}" --mca memory omh --mca hook ^omh
done >"$scratch/times"

echo "| Work | Regions | Stock, ns | With \`hook\` | With \`memory\` alone |"
echo '|---|---|---|---|---|'
sort -t'|' -k4,4g "$scratch/times" | awk -F'|' '
	function median(key) { return times[key, int((count[key] + 1) / 2)] }
	{ row = $2 " | " $3; rows[row]; times[$1 row, ++count[$1 row]] = $4 }
	END {
		for (row in rows) {
			stock = median("stock" row)
			printf "| %s | %.0f | %.2fx | %.2fx |\n", row, stock,
				median("hook" row) / stock, median("memory" row) / stock
		}
	}' | sort

#!/usr/bin/env bash
# omh info lists the model GPUs, and omh doctor tries their routes.
# shellcheck source=test/device/common.sh
. "${top_srcdir:?}/test/device/common.sh"
need python3
export LD_LIBRARY_PATH=$models VRAM_NEWER=1
"$top_builddir/omh" info | grep -x 'cuda:1: allocated memory is cached; virtual memory is cached; dma-buf'
"$top_builddir/omh" info --json >"$scratch/info"
"$top_builddir/omh" doctor --json >"$scratch/doctor" || true # the host's routes have their own test
python3 - "$scratch/info" "$scratch/doctor" <<'END'
import json, sys

info, doctor = (json.load(open(name)) for name in sys.argv[1:])
cached = {device["name"]: device["cached"] for device in info["devices"]}
assert len(cached) == 6 and cached["rocm:0"] == ["allocated"], cached
assert cached["ze:1"] == ["allocated", "virtual"], cached
checks = [check["status"] for check in doctor["checks"] if check["name"] == "device routes"]
assert checks == ["ok"] * 3, doctor["checks"]
outcomes = {route["name"]: route["outcome"] for route in doctor["routes"]}
assert outcomes["cuMemUnmap, middle chunk"] == "fresh", outcomes
assert outcomes["zeMemFree"] == "fresh", outcomes
assert "cuda: never cached: managed" in json.dumps(doctor["checks"])
assert outcomes["hsa_amd_vmem_unmap"] == "uncached", outcomes
END

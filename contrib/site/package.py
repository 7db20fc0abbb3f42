"""A Spack recipe. docs/administrators.md says where it goes."""
# mypy: ignore-errors
import os

from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

from spack.package import *


class OpalMemhooks(AutotoolsPackage):
    """Memory release hooks and an RDMA registration cache, and omh, which protects unmodified
    MPI programs from stale registrations."""

    # Releases have no public address, so Spack takes the tarball from a mirror or this folder.
    url = f"file://{os.getcwd()}/opal_memhooks-0.3.0.tar.gz"
    manual_download = True

    license("BSD-3-Clause")

    version("0.3.0")

    variant("verbs", default=True, description="The verbs registrar, and the cache beneath verbs")
    variant("ucx", default=True, description="The bridge to UCX")
    variant("libfabric", default=True, description="The libfabric registrar and bridge")
    variant("uring", default=False, description="The io_uring registrar")

    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("elfutils")
    depends_on("hwloc")
    depends_on("jansson")
    depends_on("rdma-core", when="+verbs")
    depends_on("libfabric@1.14:", when="+libfabric")
    depends_on("liburing", when="+uring")
    # The bridge takes only its headers, and then serves whichever UCX a job loads.
    depends_on("ucx@1.13:", type="build", when="+ucx")

    def configure_args(self):
        # The two MPI test programs are left out, so that one build serves every MPI.
        args = ["--enable-tool", "--disable-transfer", "--disable-functionality"]
        for part, wanted in [
            ("verbs", "verbs"),
            ("verbs-bridge", "verbs"),
            ("ucx-bridge", "ucx"),
            ("ofi", "libfabric"),
            ("libfabric-bridge", "libfabric"),
            ("uring", "uring"),
        ]:
            args += self.enable_or_disable(part, variant=wanted)
        return args

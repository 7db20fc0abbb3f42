# From a release's tarball: rpmbuild -tb opal_memhooks-VERSION.tar.gz
# --without ucx or --without libfabric leaves out that bridge.
%bcond_without ucx
%bcond_without libfabric

# The hooks are written in part in assembly, and must stay where their objects put them.
%global _lto_cflags %{nil}

Name:           opal_memhooks
Version:        0.3.0
Release:        1%{?dist}
Summary:        Memory release hooks and an RDMA registration cache
License:        BSD-3-Clause
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc gcc-c++ make
BuildRequires:  pkgconfig(hwloc) pkgconfig(jansson) pkgconfig(libdw)
BuildRequires:  pkgconfig(libibverbs) pkgconfig(liburing)
%if %{with libfabric}
BuildRequires:  pkgconfig(libfabric)
%endif

%description
A registration cache for MPI runtimes and RDMA transports, the hooks that keep
it fresh, and omh, which protects unmodified MPI programs from stale
registrations.

%package devel
Summary:        Headers and manual pages for %{name}
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description devel
What a transport needs to build against %{name}.

%prep
%setup -q

%build
# The two MPI test programs are left out, so that the package depends on no one MPI.
%configure --disable-static --disable-dependency-tracking --docdir=%{_docdir}/%{name} \
    --disable-transfer --disable-functionality --enable-tool --enable-verbs-bridge \
    --%{?with_ucx:enable}%{!?with_ucx:disable}-ucx-bridge \
    --%{?with_libfabric:enable}%{!?with_libfabric:disable}-libfabric-bridge
%make_build

%install
%make_install
find %{buildroot} -name '*.la' -delete
# A .so that is a link to a numbered file is for the linker. Any other is loaded at run time.
cd %{buildroot}
find .%{_libdir} -maxdepth 1 -name '*.so' -lname '*.so.*' -printf '%{_libdir}/%%f\n' >"$OLDPWD/devel.files"
find .%{_libdir} -maxdepth 1 -name '*.so' ! -lname '*.so.*' -printf '%{_libdir}/%%f\n' >"$OLDPWD/main.files"

%files -f main.files
%license LICENSE
%{_bindir}/omh
%{_libdir}/lib%{name}*.so.*
%{_libdir}/%{name}/
%{_datadir}/%{name}/
%{_datadir}/modulefiles/%{name}/
%doc %{_docdir}/%{name}/
%{_mandir}/man1/*
%{_mandir}/man5/*
%{_mandir}/man7/*

%files devel -f devel.files
%{_includedir}/*
%{_libdir}/cmake/%{name}/
%{_libdir}/pkgconfig/*.pc
%{_mandir}/man3/*

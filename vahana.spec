# Build it from the tarball of "make dist", with: rpmbuild -tb vahana-*.tar.gz
Name:           vahana
Version:        0.1.0
Release:        1%{?dist}
Summary:        Callback-driven RDMA transport library
License:        MIT
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  libarchive-devel
BuildRequires:  libmnl-devel
BuildRequires:  libpcap-devel
BuildRequires:  rdma-core-devel >= 32
BuildRequires:  systemtap-sdt-devel

%description
Vahana carries messages, and reads and writes of remote memory, over
InfiniBand, RoCE or iWARP devices, or as iWARP over ordinary TCP sockets.

%package devel
Summary:        Development files for Vahana
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       rdma-core-devel
Provides:       libmooshika-devel = 1.1

%description devel
The headers and the manual. Programs written for mooshika, such as
NFS-Ganesha's 9P/RDMA server, build with it unchanged.

%package tools
Summary:        Tools to copy, record, replay and measure over RDMA
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description tools
rcat is netcat over RDMA. rmitm records conversations, and rreplay plays them
again. rperf measures latency and bandwidth, and rlink shows, checks and sets
up RDMA devices. rstat shows the connections and rates of running programs, and
rdump records them.

%prep
%setup -q

%build
%configure --docdir=%{_docdir}/%{name}
# Without this, libtool gives the tools a run path where libdir is lib64.
sed -i 's|^hardcode_libdir_flag_spec=.*|hardcode_libdir_flag_spec=""|; s|^runpath_var=.*|runpath_var=|' libtool
%make_build

%install
%make_install
rm -f %{buildroot}%{_libdir}/*.la

%post -p /sbin/ldconfig
%postun -p /sbin/ldconfig

%files
%license LICENSE
%{_libdir}/libvahana.so.0*
%{_mandir}/man7/vahana.7*

%files devel
%{_includedir}/mooshika.h
%{_includedir}/vahana.h
%{_includedir}/vahana-calls.h
%{_libdir}/cmake/Vahana
%{_libdir}/libmooshika.so
%{_libdir}/libvahana.so
%{_libdir}/pkgconfig/*.pc
%{_mandir}/man3/msk_*
%doc %{_docdir}/%{name}

%files tools
%{_bindir}/*
%{_datadir}/bash-completion/completions/*
%{_mandir}/man1/*
%{_mandir}/man7/vahana-tools.7*

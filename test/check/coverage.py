"""coverage.py WRAPPERS HEADER: both preprocessed. Fails unless each function of mpi.h that takes a
buffer or a request has a wrapper with as many arguments, and prints the names of all functions."""
import re
import sys

# They take an address or a request, but start and end no use of a buffer.
EXEMPT = re.compile(r"""MPIX?_(
    (Un)?[Pp]ack.* | Reduce_local(_c)? | (Get_a|A)ddress | (Alloc|Free)_mem | Win_shared_query(_c)?
  | .*_attr | Attr_.* | .*[Kk]eyval.* | T_.* | Abi_.* | Info_set_hex | Register_datarep(_c)? | .*_x
  | Grequest_.* | Async_.* | Request_(c2f|toint) | Cancel | Pready.* | Parrived | Wait(all)?_enqueue
  | Ibarrier | Barrier_init | Comm_i(dup|dup_with_info|agree|shrink) | Buffer_iflush | .*_iflush_buffer
)$""", re.VERBOSE)


def functions(path: str) -> dict[str, list[str]]:
    with open(path) as text:
        found = re.findall(r"\b(MPIX?_[A-Z]\w*)\s*\(([^()*][^()]*)\)", re.sub(r"typedef[^;]*;", "", text.read()))
    return {name: arguments.split(",") for name, arguments in found}


wrappers, declared = functions(sys.argv[1]), functions(sys.argv[2])
faults = [f"{name} has {len(arguments)} arguments, and its wrapper {len(wrappers[name])}"
          for name, arguments in declared.items() if name in wrappers and len(wrappers[name]) != len(arguments)]
faults += [f"{name} has no wrapper" for name, arguments in declared.items()
           if name not in wrappers and not EXEMPT.match(name)
           and any(re.search(r"void\s*\*|_Request\b", argument) for argument in arguments)]
if faults or len(declared.keys() & wrappers.keys()) < 100:
    sys.exit("\n".join(faults) or "too few functions were found")
print(*declared, sep="\n")

"""generate.py SEED COUNT: writes programs.c, with COUNT small MPI programs for two ranks.

Each program interleaves a few activities at random, and frees every buffer as soon as the standard
allows, or later. With -DPLANT it frees one of them too early instead, anywhere between the call that
starts its use and the call that ends it. planted.json lists those lines.
"""
import json
import random
import sys
from dataclasses import dataclass, field

HEAD = r"""#include <mpi.h>
#include <stdlib.h>
#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define IGNORES MPI_STATUSES_IGNORE
#define MOST 20000
extern void *spared; /* see spare.c */
static int peer, flag, which, count, indexes[4];
static MPI_Group all;
/* Optimised, so that it ends in a tail call. */
__attribute__((optimize("O2"))) static int query(void *request, MPI_Status *status)
{
	MPI_Status_set_cancelled(status, 0);
	return MPI_Wait(request, IGNORE);
}
static int forget(void *state) { return 0; }
static int cancel(void *state, int complete) { return 0; }
static int on_delete(MPI_Comm comm, int key, void *request, void *state)
{
	return MPI_Wait(request, IGNORE);
}
static void wait_in_query(MPI_Request *request)
{
	MPI_Request outer;
	MPI_Grequest_start(query, forget, cancel, request, &outer);
	MPI_Grequest_complete(outer);
	MPI_Wait(&outer, IGNORE);
}
static void wait_in_delete(MPI_Request *request)
{
	MPI_Comm comm;
	int key;
	MPI_Comm_dup(MPI_COMM_SELF, &comm);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
	MPI_Comm_set_attr(comm, key, request);
	MPI_Comm_free(&comm);
	MPI_Comm_free_keyval(&key);
}
"""
WAITS = [
    "MPI_Wait(&{0}, IGNORE);",
    "MPI_Waitall(1, &{0}, IGNORES);",
    "MPI_Waitany(1, &{0}, &which, IGNORE);",
    "MPI_Waitsome(1, &{0}, &count, indexes, IGNORES);",
    "do MPI_Test(&{0}, &flag, IGNORE); while (!flag);",
    "do MPI_Testall(1, &{0}, &flag, IGNORES); while (!flag);",
    "do MPI_Testany(1, &{0}, &which, &flag, IGNORE); while (!flag);",
    "do MPI_Testsome(1, &{0}, &count, indexes, IGNORES); while (!count);",
    "wait_in_query(&{0});",
    "wait_in_delete(&{0});",
]


@dataclass
class Step:
    code: str
    begins: list[str] = field(default_factory=list)
    ends: list[str] = field(default_factory=list)


class Program:
    def __init__(self, rng: random.Random):
        self.rng, self.declarations, self.has_attached = rng, [], False

    def name(self, kind: str, value: str = "") -> str:
        name = f"v{len(self.declarations)}"
        self.declarations.append(f"{kind} {name}{value};")
        return name

    def buffer(self, ints: int | str) -> str:
        return self.name("int *", f" = calloc({ints}, sizeof(int))")

    def size(self) -> int:
        return self.rng.choice([1, 16, 500, 10000])

    def wait(self, request: str, *buffers: str) -> Step:
        return Step(self.rng.choice(WAITS).format(request), ends=list(buffers))

    def shuffled(self, steps: list[Step]) -> list[Step]:
        return self.rng.sample(steps, len(steps))

    def messages(self) -> list[Step]:
        starts, waits = [], []
        for _ in range(self.rng.randint(1, 3)):
            size, tag = self.size(), len(self.declarations)
            for call in "Irecv", self.rng.choice(["Isend", "Isend", "Issend"]):
                data, request = self.buffer(size), self.name("MPI_Request")
                starts.append(Step(f"MPI_{call}({data}, {size}, MPI_INT, peer, {tag}, WORLD, &{request});", [data]))
                waits.append(self.wait(request, data))
        return self.shuffled(starts) + self.shuffled(waits)

    def persistent(self) -> list[Step]:
        size, tag = self.size(), len(self.declarations)
        sent, received, requests = self.buffer(size), self.buffer(size), self.name("MPI_Request", "[2]")
        steps = [Step(f"MPI_{self.rng.choice(['Send', 'Ssend'])}_init({sent}, {size}, MPI_INT, peer, {tag}, WORLD, {requests});"),
                 Step(f"MPI_Recv_init({received}, {size}, MPI_INT, peer, {tag}, WORLD, {requests} + 1);")]
        for _ in range(self.rng.randint(1, 3)):
            steps += self.rng.choice([[Step(f"MPI_Startall(2, {requests});", [sent, received])],
                                      [Step(f"MPI_Start({requests});", [sent]), Step(f"MPI_Start({requests} + 1);", [received])]])
            steps += self.rng.choice([[Step(f"MPI_Waitall(2, {requests}, IGNORES);", ends=[sent, received])],
                                      self.shuffled([self.wait(f"{requests}[0]", sent), self.wait(f"{requests}[1]", received)])])
        return steps + [Step(f"MPI_Request_free({requests} + {i});") for i in (0, 1)]

    def collective(self) -> list[Step]:
        n = self.size()
        a, b, request = self.buffer(2 * n), self.buffer(2 * n), self.name("MPI_Request")
        call = self.rng.choice([
            f"Iallreduce({a}, {b}, {n}, MPI_INT, MPI_SUM", f"Iscan({a}, {b}, {n}, MPI_INT, MPI_SUM",
            f"Ireduce_scatter_block({a}, {b}, {n}, MPI_INT, MPI_SUM",
            f"Iallgather({a}, {n}, MPI_INT, {b}, {n}, MPI_INT", f"Ialltoall({a}, {n}, MPI_INT, {b}, {n}, MPI_INT"])
        return [Step(f"MPI_{call}, WORLD, &{request});", [a, b]), self.wait(request, a, b)]

    def buffered(self) -> list[Step]:
        if self.has_attached:
            return []
        self.has_attached, size, tag = True, self.size(), len(self.declarations)
        space, sent, received = self.buffer("MOST"), self.buffer(size), self.buffer(size)
        request, where = self.name("MPI_Request"), self.name("void *")
        return [Step(f"MPI_Buffer_attach({space}, MOST * sizeof(int));", [space]),
                Step(f"MPI_Ibsend({sent}, {size}, MPI_INT, peer, {tag}, WORLD, &{request});", [sent]),
                Step(f"MPI_Recv({received}, {size}, MPI_INT, peer, {tag}, WORLD, IGNORE);", [received], [received]),
                self.wait(request, sent), Step(f"MPI_Buffer_detach(&{where}, &count);", ends=[space])]

    def access(self, window: str, target: int, may_request: bool) -> tuple[Step, str]:
        n = self.size()
        a, place = self.buffer(n), f"{target}, 0, {n}, MPI_INT"
        call = self.rng.choice(["put", "get", "accumulate", "get_accumulate", "fetch", "swap"])
        if call in ("fetch", "swap"):
            b = self.buffer(1)
            return Step(f"MPI_Fetch_and_op({a}, {b}, MPI_INT, {target}, 0, MPI_SUM, {window});" if call == "fetch" else
                        f"MPI_Compare_and_swap({a}, {a}, {b}, MPI_INT, {target}, MOST - 1, {window});", [a, b]), ""
        buffers = [a, self.buffer(n)] if call == "get_accumulate" else [a]
        if call in ("put", "get"):  # beside the atomics, and beside the peer's
            n = min(n, 4000)
            place = f"{target}, 10000 + 4000 * peer, {n}, MPI_INT"
        arguments = "".join(f"{data}, {n}, MPI_INT, " for data in buffers) + place + ", MPI_SUM" * ("acc" in call)
        if may_request and self.rng.random() < 0.4:
            request = self.name("MPI_Request")
            return Step(f"MPI_R{call}({arguments}, {window}, &{request});", buffers), request
        return Step(f"MPI_{call.capitalize()}({arguments}, {window});", buffers), ""

    def epoch(self, window: str) -> list[Step]:
        kind = self.rng.choice(["fence", "pscw", "lock", "lock_all"])
        opening, closing = {
            "fence": ([f"fence(0, {window})"], [(f"fence(MPI_MODE_NOSUCCEED, {window})", (0, 1))]),
            "pscw": ([f"post(all, 0, {window})", f"start(all, 0, {window})"],
                     [(f"complete({window})", (0, 1)), (f"wait({window})", ())]),
            "lock": ([f"lock(MPI_LOCK_SHARED, {t}, 0, {window})" for t in (0, 1)],
                     [(f"unlock({t}, {window})", (t,)) for t in self.rng.sample((0, 1), 2)]),
            "lock_all": ([f"lock_all(0, {window})"], [(f"unlock_all({window})", (0, 1))]),
        }[kind]
        steps, pending, late = [Step(f"MPI_Win_{call};") for call in opening], {0: [], 1: []}, []

        def synchronise(call: str, targets: tuple[int, ...]) -> None:
            steps.append(Step(f"MPI_Win_{call};", ends=[data for t in targets for data in pending[t]]))
            pending.update({t: [] for t in targets})

        for _ in range(self.rng.randint(2, 5)):
            target = self.rng.randint(0, 1)
            step, request = self.access(window, target, "lock" in kind)
            steps.append(step)
            if request and self.rng.random() < 0.5:
                steps.append(self.wait(request, *step.begins))
            else:
                pending[target] += step.begins
                late += [self.wait(request)] if request else []
            if "lock" in kind and self.rng.random() < 0.6:
                t = self.rng.randint(0, 1)
                synchronise(*self.rng.choice([
                    (f"flush({t}, {window})", (t,)), (f"flush_local({t}, {window})", (t,)), (f"sync({window})", ()),
                    (f"flush_all({window})", (0, 1)), (f"flush_local_all({window})", (0, 1))]))
        for call, targets in closing:
            synchronise(call, targets)
        return steps + late + [Step("MPI_Barrier(WORLD);")]

    def one_sided(self) -> list[Step]:
        window, kind = self.name("MPI_Win"), self.rng.choice(["create", "allocate", "allocate_shared"])
        memory = self.buffer("MOST") if kind == "create" else self.name("int *")
        rest, exposed = "MOST * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD", [memory] * (kind == "create")
        return [Step(f"MPI_Win_create({memory}, {rest}, &{window});" if exposed else
                     f"MPI_Win_{kind}({rest}, &{memory}, &{window});", exposed),
                *self.epoch(window), Step(f"MPI_Win_free(&{window});", ends=exposed)]

    def io(self) -> list[Step]:
        file, n = self.name("MPI_File"), self.size()
        steps = [Step(f'MPI_File_open(WORLD, "{file}.data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &{file});'),
                 Step(f"MPI_File_set_size({file}, 8 * MOST);")]
        for turn in range(self.rng.randint(1, 2)):
            data, way, at = self.buffer(n), self.rng.choice(["read", "write"]), self.rng.choice(["", "_at"])
            arguments = f"{file}, {'4 * MOST * peer, ' * bool(at)}{data}, {n}, MPI_INT"
            kind = self.rng.choice(["", "_all", "split"] + ["blocking"] * turn)
            if kind == "split":
                steps += [Step(f"MPI_File_{way}{at}_all_begin({arguments});", [data]),
                          Step(f"MPI_File_{way}{at}_all_end({file}, {data}, IGNORE);", ends=[data])]
            elif kind == "blocking":
                steps.append(Step(f"MPI_File_{way}{at}_all({arguments}, IGNORE);", [data], [data]))
            else:  # ROMIO's progress may not be entered from a callback
                request = self.name("MPI_Request")
                steps += [Step(f"MPI_File_i{way}{at}{kind}({arguments}, &{request});", [data]),
                          Step(self.rng.choice(WAITS[:-2]).format(request), ends=[data])]
        return steps + [Step(f"MPI_File_close(&{file});")]


def write(number: int, rng: random.Random, lines: list[str]) -> dict[str, int]:
    program = Program(rng)
    kinds = [program.messages, program.persistent, program.collective, program.one_sided, program.io, program.buffered]
    # The first activity takes turns, and has the planted free.
    activities = [kind() for kind in [kinds[number % len(kinds)], *rng.choices(kinds, k=rng.randint(0, 2))]]
    victims = [(data, step) for step in activities[0] for data in step.begins if data not in step.ends]
    victim, start = rng.choice(victims)
    steps = []
    while activities := [activity for activity in activities if activity]:
        steps.append(rng.choice(activities).pop(0))
    first = next(i for i, step in enumerate(steps) if step is start)
    end = next(i for i in range(first, len(steps)) if victim in steps[i].ends)
    early = rng.choice([end - 1, rng.randrange(first, end)])
    last = {data: i for i, step in enumerate(steps) for data in step.ends}
    freed = {data: rng.choice([i, i, rng.randrange(i, len(steps))]) for data, i in last.items()}
    lines += [f"static void program_{number}(void)", "{", *program.declarations]
    planted = {}
    for i, step in enumerate(steps):
        lines.append(step.code)
        if i == first:
            planted["use"] = len(lines)
        if i == early:
            lines += ["#ifdef PLANT", f"free(spared = {victim});", "#endif"]
            planted["release"] = len(lines) - 1
        for data in (data for data in freed if freed[data] == i):
            lines += ["#ifndef PLANT", f"free({data});", "#endif"] if data == victim else [f"free({data});"]
    lines += ["MPI_Barrier(WORLD);", "}"]
    return planted


def main(seed: int, count: int) -> None:
    rng, lines = random.Random(seed), HEAD.splitlines()
    planted = [write(number, rng, lines) for number in range(count)]
    lines += ["int main(void)", "{", "MPI_Init(NULL, NULL);", "MPI_Comm_rank(WORLD, &peer);", "peer = !peer;",
              "MPI_Comm_group(WORLD, &all);", *(f"program_{number}();" for number in range(count)),
              "return MPI_Finalize();", "}"]
    with open("programs.c", "w") as source, open("planted.json", "w") as listing:
        print(*lines, sep="\n", file=source)
        json.dump(planted, listing)


main(int(sys.argv[1]), int(sys.argv[2]))

/*
 * The program's MPI library, whichever it is and whenever it was loaded. Nothing here is built
 * against mpi.h: on the 64-bit Linux ABIs each int, pointer and handle is passed as one word.
 */
#ifndef OMH_MPI_ABI_H
#define OMH_MPI_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t word;

struct mpi_abi {
	word handle_mask; /* a handle is a pointer, or an int with noise above it */
	word in_place, no_op, comm_world, comm_null, byte;
	int proc_null, root, cartesian, graph;
	size_t status_size;

	int (*type_size)(word type, intptr_t *size);
	int (*type_extent)(word type, intptr_t *lower, intptr_t *extent);
	int (*type_true_extent)(word type, intptr_t *lower, intptr_t *extent);
	int (*comm_rank)(word comm, int *rank);
	int (*comm_size)(word comm, int *size);
	int (*comm_remote_size)(word comm, int *size);
	int (*comm_is_inter)(word comm, int *is_inter);
	int (*topology)(word comm, int *kind);
	int (*cartesian_dimensions)(word comm, int *count);
	int (*graph_degree)(word comm, int rank, int *degree);
	int (*distributed_degrees)(word comm, int *in, int *out, int *weighted);
};

/* Whether the address lies in the library of the wrappers. */
bool mpi_abi_is_ours(const void *address);
/* What the program would have called without us, or NULL. */
void *mpi_abi_find(const char *name);
/* NULL, after one warning, for an MPI whose handles and constants are unknown. */
const struct mpi_abi *mpi_abi(void);

/* Entry i of an array of handles. The ABI must be known. */
word mpi_abi_handle(word array, int i);

#define MPI_UNSEEN_SIZE 160
#define MPI_UNSEEN_KEPT 8

/* The program starts MPI by way of a wrapper. */
void mpi_note_init(void);
/* Some calls go unseen. why is a clause, and is copied. */
void mpi_note_unseen(const char *why);
/* Calls tell with each reason so far why calls went unseen. Best asked at the end. */
void mpi_each_unseen(void (*tell)(const char *why));

#endif

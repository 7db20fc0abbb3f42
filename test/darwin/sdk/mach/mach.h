/* The model's stand-in for the Mach types and constants that the darwin component uses. */
#ifndef MODEL_MACH_H
#define MODEL_MACH_H

#include <stdint.h>

typedef int kern_return_t, boolean_t, vm_prot_t, vm_behavior_t;
typedef unsigned vm_map_t, vm_inherit_t, mem_entry_name_port_t, vm_sync_t, mach_msg_type_number_t;
typedef uintptr_t vm_address_t, vm_size_t, vm_offset_t;
typedef uint64_t mach_vm_address_t, mach_vm_size_t, mach_vm_offset_t;

#define KERN_SUCCESS 0
#define VM_FLAGS_ANYWHERE 0x1
#define VM_FLAGS_OVERWRITE 0x4000
#define VM_PROT_COPY 0x10
#define VM_SYNC_INVALIDATE 0x4
#define VM_SYNC_KILLPAGES 0x8
#define VM_BEHAVIOR_DEFAULT 0
#define VM_BEHAVIOR_WILLNEED 4
#define VM_BEHAVIOR_REUSE 9
#define MS_KILLPAGES 0x40 /* macOS has 4, which is MS_SYNC here */
#define MADV_FREE_REUSABLE 7
#define MADV_FREE_REUSE 8
#define mach_task_self() 259u

#endif

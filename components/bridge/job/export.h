/* Marks what the preload, Open MPI or another of our libraries uses of the bridge library. */
#ifndef OMH_BRIDGE_EXPORT
#define OMH_BRIDGE_EXPORT __attribute__((visibility("default")))
#endif

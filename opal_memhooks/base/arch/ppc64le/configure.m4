OMH_CPU([ppc64le], [powerpc64le])

dnl The null registrar needs nothing, so it is not optional.
OMH_ADD_ON([null], [A registrar for opal_memhooks that pins nothing])

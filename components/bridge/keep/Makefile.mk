# A part of the preload.
KEEP_FILES = components/bridge/keep/bound.c components/bridge/keep/bound.h \
	components/bridge/keep/keep.c components/bridge/keep/keep.h

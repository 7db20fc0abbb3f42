# Users build these against an installed copy, and so does test/install/examples.sh.
exampledir = $(docdir)/examples
dist_example_DATA = contrib/examples/callback.c contrib/examples/pool.c contrib/examples/transport.c

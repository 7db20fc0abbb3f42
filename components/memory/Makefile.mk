libopal_memhooks_la_SOURCES += components/memory/table.c

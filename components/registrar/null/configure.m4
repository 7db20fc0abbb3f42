AC_CONFIG_FILES([components/registrar/null/opal_memhooks_null.pc])

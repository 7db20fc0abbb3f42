EXTRA_DIST += contrib/guest/init contrib/guest/packages.txt contrib/guest/run contrib/guest/unpack

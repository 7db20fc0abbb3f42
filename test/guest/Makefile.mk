EXTRA_DIST += test/guest/init test/guest/packages.txt test/guest/run test/guest/unpack

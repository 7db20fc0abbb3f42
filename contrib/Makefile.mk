EXTRA_DIST += contrib/quickstart contrib/fetch-peers contrib/packages.txt

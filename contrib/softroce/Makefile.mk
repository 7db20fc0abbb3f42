EXTRA_DIST += contrib/softroce/run contrib/softroce/init contrib/softroce/packages.txt

EXTRA_DIST += test/bridges/applications/launch.sh test/bridges/applications/exchange.py

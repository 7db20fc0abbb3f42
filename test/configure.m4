AS_IF([test "$have_CHECK" = yes], [OMH_SUMMARY([unit tests], [yes])],
	[OMH_SUMMARY([unit tests], [no (Check is not installed)])])

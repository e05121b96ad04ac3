# The validator's rules and the operations are tested by the tables of tests/vts.
nnhal_test(hal_test SOURCES *.cc LINKS nnhal_hal LABELS unit threads)

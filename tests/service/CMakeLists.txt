# The daemon as a process is tested in tests/end_to_end.
nnhal_test(service_test SOURCES *.cc LINKS nnhal_service)

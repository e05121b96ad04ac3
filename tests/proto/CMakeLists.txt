nnhal_test(proto_test SOURCES *.cc LINKS nnhal_proto)

nnhal_library(nnhal_builder SOURCES model_builder.cc LINKS nnhal_hal)

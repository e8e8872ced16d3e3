target_sources(weft PRIVATE registry.cpp)
add_subdirectory(cpu)
add_subdirectory(reference)

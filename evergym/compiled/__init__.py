"""What compiled simulators are made of: decorators, SIMD numbers, structs and threads."""

"""A local Apache Kafka, for `make kafka`, the tests and the benchmarks."""

"""What the tests, benchmarks and checks share."""

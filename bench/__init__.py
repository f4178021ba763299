"""Benchmarks of Sandpen beside other sandboxes. docs/performance.md gives the method."""

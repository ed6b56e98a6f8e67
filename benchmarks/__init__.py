"""npr-spark beside its peers. `python -m benchmarks --help` lists what can be measured."""

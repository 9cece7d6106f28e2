#!/usr/bin/env bats
# The conformance cases and the worked examples.
load common

@test "conformance at parallelism 1" {
    [ -z "${SHORT:-}" ] || skip "the next test has the same cases"
    python3 "$ROOT/tests/differential/flink_conformance.py" "$WEIR" --parallelism 1
}

@test "conformance at parallelism 3, shuffled" {
    python3 "$ROOT/tests/differential/flink_conformance.py" "$WEIR" --parallelism 3 --shuffle
}

@test "scenarios" {
    "$ROOT/tests/scenarios/run.py" "$WEIR" "$ROOT"/tests/scenarios/*.toml
}

#!/usr/bin/env bats
# Runs each fuzz target briefly. An input that fails is left in build/fuzz/.

setup() {
    cd "$BATS_TEST_DIRNAME/../.." || return
    seeds=$BATS_TEST_TMPDIR
}

fuzz() {
    FUZZ_TARGET=$1 G_SLICE=always-malloc setarch -R build/fuzz/fuzzer -seed="${FUZZ_SEED:-1}" -max_total_time="${FUZZ_SECONDS:-5}" \
        -timeout=20 -artifact_prefix=build/fuzz/ -verbosity=0 "${@:2}" "$seeds"
}

@test "rules" {
    cp examples/rules/*.cep tests/fixtures/format-2-node/rules.cep "$seeds"
    jq -r .rule tests/differential/flink_cases.jsonl | sed -n '1~30p' | split -l1 - "$seeds/case"
    fuzz rules
}

@test "times" {
    printf '%s\n' 2026-01-05T09:00:03.25+01:00 '2026/1/5 8:00 UTC' 1767600001.5 1h30m '05/Jan/2026:09:00:00.5 +0100' | split -l1 - "$seeds/time"
    fuzz times
}

@test "control messages" {
    cp tests/fuzz/control.jsonl "$seeds"
    fuzz messages
}

@test "batches" {
    head -c 96 /dev/zero >"$seeds/three-empty-records"
    fuzz batches
}

@test "avro" {
    printf '\x16\x06\x0c\x02a\x10\x02\x85\x18\x02\x02k\x02\x00\x00\x00' >"$seeds/array"
    fuzz avro
}

@test "avro schemas" {
    printf '%s\n\2a\0\0\0' '{"type":"record","name":"a.R","fields":[{"name":"f","type":["null",{"type":"fixed","name":"F","namespace":"","size":1,"logicalType":"decimal","scale":2},"R"]},{"name":"e","type":{"type":"enum","name":"E","symbols":["A"]}},{"name":"m","type":{"type":"map","values":"F"}},{"name":"a","type":{"type":"array","items":"bytes"}}]}' >"$seeds/record"
    fuzz schemas
}

# Each job leaks the descriptors of its channels in nng 1.5, so the runs are few enough for the limit on files.
@test "checkpoints" {
    cp tests/fixtures/format-*/state/checkpoint-* "$seeds"
    ulimit -n "$(ulimit -Hn)"
    fuzz checkpoints -runs=$(($(ulimit -n) / 6)) -detect_leaks=0
}

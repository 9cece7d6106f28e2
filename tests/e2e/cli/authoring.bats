#!/usr/bin/env bats
# weir test and weir explain, and files as people have them.
load common

@test "the cookbook's tests pass, and its rules are clean" {
    "$WEIR" test "$ROOT/examples/rules" "$ROOT/examples/cookbook"
    "$WEIR" check --strict "$ROOT/examples/cookbook"
}

@test "a failing test shows the difference, and a bad one its place" {
    printf 'rules: each.cep\ntests:\n  - {name: t, events: [1s: {n: 1}], alerts: [2s each: "1"]}\n' >a.test.yaml
    run -1 "$WEIR" test .
    says 'not ok 1 - ./a.test.yaml: t
#   unexpected: 1s each: {"kind": "match", "severity": "medium", "key": {}, "message": "1", "fields": {}}
#   missing:    2s each: {"kind": "match", "message": "1"}
1..1'
    sed -i 's/1s:/soon:/' a.test.yaml
    run -2 "$WEIR" test a.test.yaml
    says "a.test.yaml:3:24: error: this is not a time"
}

@test "explain tells how each attempt ends" {
    echo 'rule other { match e } rule r { key k filter t != "noise" match a where t == "a" then not x where t == "x" then b where t == "b" and v > 5 within 10s }' >r.cep
    printf '{"ts":%s,"k":1,"t":"%s","v":%s}\n' 1 a 0 2 noise 0 3 b '"many"' 4 x 0 5 a 0 20 a 0 21 a 0 22 b 9 >e.jsonl
    echo '{"ts":1,"t":"a"}' >>e.jsonl
    run -0 "$WEIR" explain r r.cep --key 1 -i e.jsonl
    says 'filter: `t != "noise"` is false, `t` is "noise"'
    says 'b: `v > 5` is false, `v` is "many" (type mismatch: text against a number)'
    says 'a (since 1970-01-01T00:00:01.000Z) ends: the event fits `not x`'
    says '1970-01-01T00:00:15.000Z
    a (since 1970-01-01T00:00:05.000Z) ends: its deadline has passed'
    says "ALERT (match): r"
    says "1 have no key"
    run -0 "$WEIR" explain r r.cep --key 2 -i e.jsonl
    says "One key that does occur is --key 1"
}

@test "explain follows a window, and a rule over alerts" {
    echo 'rule w { window 5s when count() > 1 suppress 1m } rule up { from rule w match e where severity == "high" }' >r.cep
    printf '{"ts":%s}\n' 1 2 10 11 >e.jsonl
    run -0 "$WEIR" explain w r.cep -i e.jsonl
    says 'when: `count() > 1` is false, `count()` is 1'
    says 'held back by `suppress`'
    run -0 "$WEIR" explain up r.cep -i e.jsonl
    says '`severity` is "medium"'
}

@test "explain follows a rule through a new version" {
    echo 'rule r { when v > 100 }' >r.cep
    echo '{"op":"put","at":1,"source":"rule r { match x then y then z where v == 7 within 1h }"}' >c.jsonl
    run -0 "$WEIR" explain r.cep --control c.jsonl -i - <<<"$(printf '{"ts":%s,"v":1}\n' 1 2 3 4)"
    says 'when: `v > 100` is false'
    says 'z: `v == 7` is false'
}

@test "a test that could show nothing does not pass" {
    echo 'rule r { from auth match e }' >r.cep
    printf 'rules: r.cep\ntests: [{name: t, events: [0s atuh: {}], alerts: []}]' >a.test.yaml
    run -1 "$WEIR" test .
    says 'no rule reads the stream `atuh`'
    printf 'rules: r.cep\ntests: [{name: t, events: [{0s auth: {}, 5s auth: {}}], alerts: []}]' >a.test.yaml
    run -2 "$WEIR" test .
    says "start its line with a dash"
}

@test "a match rule's incident resolves when its window empties" {
    echo 'rule r { window 9s match e resolve when count() == 0 alert "{max(time())}" }' >r.cep
    messages r.cep --drain -i - <<<'{"ts":1}'
    [ "$output" = 1970-01-01T00:00:01.000Z,1970-01-01T00:00:01.000Z ]
}

@test "laid-out JSON that is damaged costs one object, and says so" {
    messages each.cep -i - <<<$'{\n  "ts": 1\n{\n  "ts": 2, "n": 2\n}'
    [ "$status:$output" = 3:2 ]
    messages each.cep -i - <<<'[{"ts":1,"n":1},'
    [ "$status:$output" = 3:1 ]
}

@test "packed files, arrays and laid-out objects give the clean file's alerts" {
    printf '{"ts":1,"n":"}\\""}\n{"ts":2,"n":[{"a":2}]}\n' >e.jsonl
    "$WEIR" replay each.cep -i e.jsonl >clean
    gzip -k e.jsonl && zstd -q e.jsonl && jq -s . e.jsonl >e.array && jq -sc . e.jsonl >e.flat && jq . e.jsonl | sed 's/$/\r/' >e.pretty
    for file in e.jsonl.gz e.jsonl.zst e.array e.flat e.pretty; do "$WEIR" replay each.cep -i $file | jq -c . | cmp - <(jq -c . clean); done
    printf 'ts,n\n1,7\n' | gzip >e.csv.gz
    messages each.cep -i e.csv.gz
    [ "$output" = 7 ]
    for file in e.jsonl.gz e.jsonl.zst; do
        truncate -s -6 $file
        run -1 "$WEIR" replay each.cep -i $file
        says "cut short"
    done
    messages each.cep -i - <<<$'[\n{"ts":1,\n"n":oops},\n{"ts":2,"n":2}]'
    [ "$status:$output" = 3:2 ]
    says "stdin:2: rejected"
}

@test "a syslog time takes its year from the file" {
    printf 'Dec 31 23:59:59 old\nJan  1 00:00:01 new\n' >e.log
    touch -d 2025-01-02 e.log
    echo 'rule r { match e alert "{time()}" }' >r.cep
    messages r.cep -i e.log --parse '^(?<time>.{15})'
    [ "$output" = 2024-12-31T23:59:59.000Z,2025-01-01T00:00:01.000Z ]
}

@test "valid JSON is never rejected for what simdjson cannot hold" {
    run --separate-stderr -0 "$WEIR" replay each.cep -i - <<<'{"ts":1,"n":123456789012345678901234567890,"x":[1e999,-9223372036854775809],"s":"\ud800"}'
    says '"message":"123456789012345678901234567890"'
    says '"x":[1e999,-9223372036854775809]'
}

@test "--from and --to bound the events and the clock" {
    echo 'rule r { key n match a then not b within 10s alert "{n}" }' >r.cep
    printf '{"ts":%s,"n":%s}\n' 100 1 200 2 205 3 300 4 >e.jsonl
    messages r.cep -i e.jsonl --from 150 --to 212
    [ "$output" = 2 ]
}

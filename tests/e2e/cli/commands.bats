#!/usr/bin/env bats
# The commands, their output and their exit statuses.
load common

@test "help, version and misuse" {
    "$WEIR" --help | grep -q replay
    "$WEIR" replay --help | grep -q -- --lateness
    "$WEIR" --version | grep -q '^weir [0-9]'
    run -2 "$WEIR" repaly
    says 'try `weir replay`'
    run -2 "$WEIR" replay each.cep --inptu x
    says "did you mean --input?"
    run -2 "$WEIR" replay each.cep -i x --timezone Mars/Olympus
    run -1 "$WEIR" replay each.cep -i missing.jsonl
    says "reading missing.jsonl: No such file"
}

@test "an alert has the documented fields, and stable ids" {
    run --separate-stderr -0 "$WEIR" replay "$ROOT/examples/rules/brute_force.cep" -i "$ROOT/examples/auth.jsonl"
    [ "$(jq -c '.events |= map_values(length)' <<<"$output")" = '{"id":"ab5f5f1ffd96cc2a942c09664badb7ea","incident":"0f3d022b555418ecf17142e2adf0c639","rule":"brute_force","version":"fe6cc25310d4b963","kind":"match","severity":"high","time":"2026-01-05T10:00:07.250Z","key":{"user":"user17","src_ip":"203.0.113.9"},"message":"user17: 5 failed logins from 203.0.113.9, then a success","fields":{"attempts":5},"events":{"fail":5,"ok":1}}' ]
}

@test "the version follows what matches, and not the wording" {
    version() { echo "rule r { $1 }" >r.cep && "$WEIR" replay r.cep -i - <<<'{"ts":1,"n":1}' | jq -r .version; }
    [ "$(version 'match e where n>0')" = "$(version 'alert "x" severity low match e where (n > 0)')" ]
    [ "$(version 'match e where n>0')" != "$(version 'match e where n>=1')" ]
}

@test "event text stays text, in JSON and on a terminal" {
    printf '%s\n' '{"ts":1,"n":"\"}\u001b[2J\nx"}' >e.jsonl
    [ "$("$WEIR" replay each.cep -i e.jsonl | jq '.message == .events.e[0].n')" = true ]
    NO_COLOR=1 script -qec "$WEIR replay each.cep -i e.jsonl" /dev/null >shown
    grep -q 'medium  *each' shown
    run ! grep -q $'\x1b' shown
}

@test "without --drain the clock stops at the last event" {
    echo 'rule r { key n match a then not b within 10s alert "{n}" }' >r.cep
    printf '{"ts":0,"n":1}\n{"ts":10,"n":2}\n' >e.jsonl
    messages r.cep -i e.jsonl
    [ "$output" = 1 ]
    says "1 deadline pending"
}

@test "the output is the same at any parallelism" {
    echo 'rule x { key a match p{2} within 9s on timeout alert "t" } rule y { key b match p then q where a == $p.a within 20s skip past last }' >r.cep
    awk 'BEGIN { srand(1); for (i = 0; i < 20000; i++) printf "{\"ts\":%d,\"a\":%d,\"b\":%d}\n", i / 9, rand() * 60, rand() * 7 }' >e.jsonl
    "$WEIR" replay r.cep -i e.jsonl -p 1 >one
    "$WEIR" replay r.cep -i e.jsonl -p 5 --lateness 0s | cmp - one
    jq -r .time one | sort -c
    [ "$(wc -l <one)" -gt 5000 ]
}

@test "a full disk is a failure" {
    run -1 bash -c "'$WEIR' replay each.cep -i - <<<'{\"ts\":1}' >/dev/full"
    says "writing alerts: No space left"
}

@test "the examples are clean" {
    KAFKA=127.0.0.1:9092 run -0 "$WEIR" check --strict -c "$ROOT/examples/weir.yaml"
}

@test "the demo finds each incident through Kafka, and ends" {
    run --separate-stderr -0 "$WEIR" demo --json
    says "listening on 127.0.0.1:"
    [ "$(jq -r .rule <<<"$output" | sort | paste -sd' ')" = "brute_force card_testing checkout_down large_payment silent_sensor thawing unpaid_order web_intrusion" ]
}

@test "--against prints the alerts that differ in incident, kind or time" {
    echo 'rule r { match e where n > 1 alert "old {n}" } rule gone { match e where n == 1 alert "{n}" }' >old.cep
    echo 'rule r { match e where n != 3 alert "new {n}" }' >new.cep
    printf '{"ts":%s,"n":%s}\n' 1 1 2 2 3 3 4 3 4 4 >e.jsonl
    run --separate-stderr -0 "$WEIR" replay new.cep --against old.cep -i e.jsonl
    [ "$(sed -E 's/\{.*"message":"([^"]*)".*/\1/' <<<"$output" | paste -sd,)" = "- 1,- old 3,- old 3,+ new 1" ]
    [[ $stderr == *"gone: 0 alerts, 0 added, 1 removed"*"r: 3 alerts, 1 added, 2 removed" ]]

    echo 'rule r { match a where n == 1 then not b where n == 9 within 2s }' >old.cep
    echo 'rule r { match a where n == 1 then b where n == 9 within 2s on timeout alert "late" }' >new.cep
    run --separate-stderr -0 "$WEIR" replay new.cep --against old.cep -i e.jsonl
    [ "$(cut -c3- <<<"$output" | jq -r '.kind + .time[-7:]' | paste -sd,)" = "match03.000Z,timeout03.000Z" ]
}

#!/usr/bin/env bats
# What a restart keeps of rules' state.
load common

@test "rules of format 2 keep their versions and incidents, also beside ones that no longer load" {
    cp -r "$ROOT/tests/fixtures/format-2-rules/." .
    run --separate-stderr -0 "$WEIR" run <after.jsonl
    says "rules.cep:5:"
    [ "$(jq -c 'select(.rule == "hot") | [.kind, .version, .incident]' <<<"$output")" = "$(jq -c '["resolved", .version, .incident]' before.jsonl)" ]
    [ "$(jq -c 'select(.rule == "braces").fields' <<<"$output")" = '{"json":"{\"a\":1}","dollar":"{$nothing}"}' ]
    [ "$(jq -r .message <<<"$output" | sort | paste -sd';')" = "4 failures;braces;tool /bin/nc, for data;web is hot, for ops" ]
}

@test "once those are taken out of the file, the others go on" {
    cp -r "$ROOT/tests/fixtures/format-2-rules/." .
    sed -i '/^rule never/d; /^rule braces/d' rules.cep
    run --separate-stderr -0 "$WEIR" run <after.jsonl
    [ "$(jq -r .message <<<"$output" | sort | paste -sd';')" = "4 failures;tool /bin/nc, for data;web is hot, for ops" ]
}

@test "a rule that came by an update, and no longer loads, is named at every start" {
    cp -r "$ROOT/tests/fixtures/format-2-put/." .
    for time in 10 20; do
        run --separate-stderr -0 "$WEIR" run <<<"{\"ts\":$time}"
        says 'the rule `slow` goes on, but would not load now'
    done
}

@test "an event that rules share is restored once" {
    for n in $(seq 20); do echo "rule r$n { key k match a where s == \"a\" then b where s == \"b\" and r == $n within 1h }"; done >rules.cep
    echo '{rules: rules.cep, sources: {events: {file: "-"}}, limits: {state: 8MiB}, parallelism: 1}' >weir.yaml
    jq -nc '(range(200) | {ts: 1, k: ., s: "a", padding: ("x" * 4096)}), {ts: 10}' | "$WEIR" run
    run --separate-stderr -0 "$WEIR" run < <(jq -nc '(range(200) | {ts: 20, k: ., s: "b", r: (. % 20 + 1)}), {ts: 30}')
    [ "$(jq -r '.rule[:1]' <<<"$output" | uniq -c | xargs)" = "200 r" ]
}

@test "an alert that suppression delays outlives a restart" {
    echo 'rule r { match e where s == "down" resolve when s == "up" suppress 1m alert "{ts}" }' >rules.cep
    echo '{rules: rules.cep, sources: {events: {file: "-"}}}' >weir.yaml
    printf '%s\n' '{"ts":1,"s":"down"}' '{"ts":2,"s":"up"}' '{"ts":3,"s":"down"}' '{"ts":9}' | "$WEIR" run
    run --separate-stderr -0 "$WEIR" run <<<'{"ts":99}'
    [ "$(jq -c '[.time, .message, .events.e[0].ts]' <<<"$output")" = '["1970-01-01T00:01:01.000Z","3",3]' ]
}

@test "a rule file's edit keeps the window and the incident" {
    echo 'rule r { key k window 1h when count() >= 2 resolve }' >rules.cep
    echo '{rules: rules.cep, sources: {events: {file: "-"}}}' >weir.yaml
    printf '%s\n' '{"ts":1,"k":"a","v":1}' '{"ts":2,"k":"a","v":1}' '{"ts":3,"k":"b","v":9}' '{"ts":9}' | "$WEIR" run
    echo 'rule r { key k window 2h when sum(v) >= 5 resolve }' >rules.cep
    run --separate-stderr -0 "$WEIR" run <<<'{"ts":99}'
    says "starts empty: the part of its window that is older than 1h"
    [ "$(jq -r '.key.k + " " + .kind' <<<"$output" | sort | paste -sd,)" = "a resolved,b match" ]
}

@test "a param keeps its value while its whole file is away" {
    mkdir rules
    echo 'rule other { match e where never }' >rules/other.cep
    echo 'param p = 1 rule learn { match e where v != null on match set $p = v quiet } rule r { match e where ask alert "{$p}" }' >rules/r.cep
    echo '{rules: rules, sources: {events: {file: "-"}}}' >weir.yaml
    printf '%s\n' '{"ts":1,"v":7}' '{"ts":9}' | "$WEIR" run
    mv rules/r.cep .
    "$WEIR" run <<<'{"ts":19}'
    mv r.cep rules
    run --separate-stderr -0 "$WEIR" run < <(printf '%s\n' '{"ts":21,"ask":true}' '{"ts":29}')
    [ "$(jq -r .message <<<"$output")" = 7 ]
    echo 'rule r { match e where never }' >rules/r.cep
    run --separate-stderr -0 "$WEIR" run <<<'{"ts":39}'
    says '$p is removed with its contents'
}

@test "after a crash, an edit does not reach back over alerts that were sent" {
    echo 'rule r { match e where v alert "old {ts}" }' >rules.cep
    echo '{rules: rules.cep, sources: {events: {file: "-", lateness: 0s}}, checkpoint: {interval: 1h}}' >weir.yaml
    printf '%s\n' '{"ts":1,"v":true}' '{"ts":2,"v":true}' '{"ts":9}' >before
    mkfifo pipe
    "$WEIR" run <pipe >out 3>&- &
    exec 4>pipe
    timeout 20 sh -c 'until ls state/checkpoint-* 2>/dev/null; do sleep 0.05; done'
    cat before >&4
    timeout 20 sh -c 'until grep -q "old 2" out; do sleep 0.05; done'
    kill -9 $!
    wait $! || true
    exec 4>&-
    sed -i s/old/new/ rules.cep
    run --separate-stderr -0 "$WEIR" run < <(cat before && printf '%s\n' '{"ts":11,"v":true}' '{"ts":19}')
    [ "$(jq -r .message <<<"$output" | sort | paste -sd,)" = "new 11,old 1,old 2" ]
    rm state/checkpoint-*
    run --separate-stderr -0 "$WEIR" run <<<'{"ts":0}'
    sed -i s/new/newer/ rules.cep
    run --separate-stderr -0 "$WEIR" run <before
    [ "$(jq -r .message <<<"$output" | sort | paste -sd,)" = "newer 1,newer 2" ]
}

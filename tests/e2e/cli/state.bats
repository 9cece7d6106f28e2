#!/usr/bin/env bats
# Checkpoints, dead letters and limits.
load common

# Runs the service on these events, with any further settings.
serve() {
    printf 'rules: r.cep\nsources: {e: {file: "-", idle: never, late: reject}}\n%b\n' "${2:-}" >weir.yaml
    run --separate-stderr "$WEIR" run < <(printf '%b' "$1")
    output=$(jq -r .message <<<"$output" | paste -sd'|')
    echo "status $status, messages $output, $stderr"
}

pair() {
    echo 'rule r { key k match a then b within 1h alert "{$a.n} {n}" }' >r.cep
    serve '{"ts":1,"k":1,"n":1}'
}

latest() {
    find state -name 'checkpoint-*' | sort | tail -1
}

@test "format 2 is restored, with all kinds of state" {
    cp -r "$ROOT/tests/fixtures/format-2-node/." .
    run -0 "$WEIR" state state
    says "format 2"
    says "(finishing): 1 key, 2 started matches"
    says "table owners: 1 row"
    run --separate-stderr -0 "$WEIR" run -p 3 <after.jsonl
    diff <(jq -r .message <<<"$output" | sort) - <<END
busy 20
busy 99
large 60 over 50
lull after large 20 over 10
lull after large 60 over 50
pair 1
rising x: [1,5], for ops
END
}

@test "format 2 is restored, with a cluster's shards" {
    cp -r "$ROOT/tests/fixtures/format-2/." .
    run -0 "$WEIR" state state
    says "format 2"
    says "table users: 80 rows"
    run --separate-stderr -0 "$WEIR" run -p 3 <after.jsonl
    diff <(jq -r .message <<<"$output" | sort) - <<END
0: red in office
1: red in wide
2: red in wide
3: blue in office
4: blue in wide
5: blue in wide
END
}

@test "a restart keeps started matches, and takes changed files as an update" {
    pair
    echo 'rule r { key k match a then b within 1h alert "{$a.ts} and {ts}" }' >r.cep
    serve '{"ts":2,"k":1}\n{"ts":3,"k":1,"n":3}'
    [ "$output" = "1 and 2" ]
    echo 'rule broken {' >r.cep
    serve '{"ts":4,"k":1}'
    [ "$status:$output" = "0:3 and 4" ]
    says "rejected, and changes nothing"
}

@test "rule files that have lost all their rules change nothing" {
    pair
    : >r.cep
    serve '{"ts":2,"k":1,"n":2}'
    [ "$status:$output" = "0:1 2" ]
    says "found no rule"
}

@test "a table file is an update only if its rows differ" {
    echo 'table t key k rule r { match e }' >r.cep
    printf 'k\n1\n' >t.csv
    serve '' 'tables: {t: {file: t.csv}}'
    cp t.csv copy && mv copy t.csv
    serve '' 'tables: {t: {file: t.csv}}'
    [ "$(grep -c '"load"' state/history.jsonl)" = 1 ]
}

@test "a job does not start without a table, and keeps one whose file is emptied" {
    echo 'table t key k rule r { match e alert "{$t[k].k}" }' >r.cep
    serve '{"ts":1,"k":"a"}'
    serve '{"ts":2,"k":"a"}' 'tables: {t: {file: t.csv}}'
    [ "$status:$output" = 1: ]
    says t.csv
    : >t.csv
    serve '{"ts":3,"k":"a"}' 'tables: {t: {file: t.csv}}'
    [ "$status:$output" = 0:null ]
    time=4
    for rows in 'k\na\n' '' 'k\n'; do
        printf '%b' "$rows" >t.csv
        serve "{\"ts\":$((time++)),\"k\":\"a\"}" 'tables: {t: {file: t.csv}}'
        [ "$status:$output" = 0:a ]
    done
    says "t.csv has lost all its rows"
}

@test "a table with a file gets another key at a restart" {
    printf 'a,b\n1,2\n' >t.csv
    for key in a b; do
        echo "table t key $key" 'rule r { match e alert "{$t[2].a} by '"$key"'" }' >r.cep
        serve "{\"ts\":$((++time))}" 'tables: {t: {file: t.csv}}'
    done
    [ "$status:$output" = "0:1 by b" ]
}

@test "rule files remove and retype names, and the history repeats it" {
    step() {
        echo "$1" >r.cep
        echo "$2" >>all.jsonl
        serve "$2"
        echo "$output" >>told
    }
    pair='rule r { match a where n == 1 then b where n == 2 within 1h alert "{$p}" }'
    step "param p = 1 param q = 1 $pair" '{"ts":1,"n":1}'
    step "param p = \"x\" $pair" '{"ts":2}'
    says 'cannot get another type while the rule `r` names it'
    step "$pair" '{"ts":3}'
    grep -q '"remove":\["q"\]' state/history.jsonl
    step 'param p = "x" rule r { match e where n == 3 alert "{$p}" }' '{"ts":4,"n":3}'
    step 'rule r { match e where n == 3 alert "none" }' '{"ts":5,"n":3}'
    step 'rule r { match e where n == 3 alert "none" }' '{"ts":6,"n":2}'
    step 'rule r { match e where n == 3 alert "{$p}" }' '{"ts":7,"n":3}'
    says 'no param or table of that name'
    [ "$(xargs <told)" = "x none 1 none" ]
    messages -i e=all.jsonl --control state/history.jsonl
    [ "$status:$output" = 0:x,none,1,none ]
}

@test "a damaged checkpoint gives way to the one before, and none to a refusal" {
    pair
    serve ''
    truncate -s -1 "$(latest)"
    serve '{"ts":2,"k":1,"n":2}'
    [ "$status:$output" = "0:1 2" ]
    says "is damaged: it is cut short"
    says "going back to"
    for file in state/checkpoint-*; do printf X | dd of="$file" bs=1 seek=60 conv=notrunc status=none; done
    serve ''
    [ "$status" = 1 ]
    says "move it away to start afresh"
}

@test "a format that is too old or too new is refused, and not passed over" {
    pair
    for format in 1 99; do
        printf '%b' "\\x$(printf %02x "$format")" | dd of="$(latest)" bs=1 seek=16 conv=notrunc status=none
        serve ''
        [ "$status" = 1 ]
        says "it has format $format, and this weir reads formats 2 to 3"
    done
}

@test "a second process is refused" {
    pair
    for locked in state/lock state; do
        for kind in --exclusive --shared; do
            run -1 flock "$kind" "$locked" "$WEIR" run </dev/null
            says "another weir is using the state folder"
        done
    done
}

@test "dead letters have the bytes, the position and the reason" {
    cp each.cep r.cep
    serve '{"ts":100}\noops\n\xff\n{"ts":1}\n' 'dead_letters: {file: dead.jsonl}'
    [ "$(jq -c '[.position, .reason[:15], .text // .base64]' dead.jsonl | paste -sd' ')" = \
        '["stdin:2","it is not valid","oops"] ["stdin:3","it is not UTF-8","/w=="] ["stdin:4","1970-01-01T00:0","{\"ts\":1}"]' ]
}

@test "a key at its limit is shed and reported, and others are unharmed" {
    echo 'rule r { key k match a+ combinations where t == "a" then b where t == "b" within 1h alert "{k}" }' >r.cep
    serve "$(printf '{"ts":%d,"k":"%s","t":"%s"}\\n' 1 calm a 2 hot a 3 hot a 4 hot a 5 hot a 6 hot a 7 calm b)" 'limits: {partial_matches: 20}'
    [ "$output" = 'calm|rule r reached the limit `partial_matches`, and dropped 31 started matches, the last of them for the key hot' ]
    says "31 started matches shed"
}

@test "weir's alerts add up to all that was shed, in the service and in a replay" {
    echo 'rule r { key k match a+ combinations then b where never within 1m }' >r.cep
    for time in 1 2 30 100 101 500; do printf "{\"ts\":$time,\"k\":%d}\n" 1 1 1 1 1 2 2 2 2 2; done >e.jsonl
    printf 'rules: r.cep\nsources: {e: {file: e.jsonl}}\nlimits: {partial_matches: 20}\nparallelism: 1\n' >weir.yaml
    for command in run "replay -c weir.yaml --from 1970-01-01T00:00:00Z"; do
        # shellcheck disable=SC2086
        run --separate-stderr "$WEIR" $command
        says "216 started matches shed"
        [ "$(jq -r '"\(.time[14:19]) \(.fields.count)"' <<<"$output" | paste -sd,)" = "00:02 72,01:02 10,02:02 72,08:20 62" ]
    done
}

@test "the limit of state costs no alert" {
    echo 'rule hog { key n match a where not last then b where last within 1d alert "hog" }
        rule calm { match a where n == 1 and not last then b where n == 50000 within 1d alert "calm" }' >r.cep
    serve "$(seq 50000 | sed 's/.*/{"ts":7,"n":&,"last":false}/'; seq 1 1000 50000 | sed 's/.*/{"ts":8,"n":&,"last":true}/')" \
        'limits: {state: 2MiB}\nparallelism: 1'
    [ "$(tr '|' '\n' <<<"$output" | sort | cut -d' ' -f1 | uniq -c | xargs)" = "1 calm 50 hog" ]
}

@test "a regex that is given up raises an alert" {
    printf '%s\n' 'rule r { match e where s matches /^(a+)+\1$/ }' >r.cep
    serve '{"ts":1,"s":"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab"}'
    [ "$output" = "regex matches given up at the limit of their work: 1" ]
}

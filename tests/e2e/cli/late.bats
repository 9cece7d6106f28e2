#!/usr/bin/env bats
# What the commands show of late events, and of late and retracted alerts.
load common

# Order 1 is paid in time, but its payment comes late. Order 2 comes late itself, and is never paid.
unpaid() {
    echo 'rule r { key n match order where s == "order" then not paid where s == "paid" within 10s alert "{n}" }' >r.cep
    printf '{"ts":%s,"n":%s,"s":"%s"}\n' 1 1 order 100 0 tick 5 1 paid 20 2 order 200 0 tick >e.jsonl
}

@test "a terminal marks late and retracted alerts" {
    unpaid
    NO_COLOR=1 run script -qc "$WEIR replay r.cep -i e.jsonl --lateness 2s" /dev/null
    says "00:00:11.000Z  medium    r (retracted)  1"
    says "00:00:30.000Z  medium    r (late)  2"
}

@test "--against compares alerts by their own times, and retractions as a kind" {
    unpaid
    echo 'rule r { key n match order where s == "order" then not paid where s == "never" within 10s }' >old.cep
    run --separate-stderr -3 "$WEIR" replay r.cep --against old.cep -i e.jsonl --lateness 2s
    [ "${#lines[@]}" = 1 ]
    [[ $output == '+ '*'"kind":"retracted"'* ]]
    echo 'rule r { match e where n == 1 }' >r.cep
    echo 'rule r { match e where n == 2 }' >old.cep
    printf '{"ts":%s,"n":%s}\n' 100 0 10 1 20 2 >e.jsonl
    run --separate-stderr -3 "$WEIR" replay r.cep --against old.cep -i e.jsonl --lateness 2s
    says "1 added, 1 removed"
}

@test "explain shows a retraction, and a clock that is set back" {
    unpaid
    run -3 "$WEIR" explain r.cep --key 1 -i e.jsonl --lateness 2s
    says '1970-01-01T00:00:05.000Z  {"ts":5,"n":1,"s":"paid"}
    late: it is delivered at 1970-01-01T00:01:38.000Z, 1m33s after its own time'
    says "ALERT (retracted: the event disproves the alert of 1970-01-01T00:00:11.000Z): 1"
    run -3 "$WEIR" explain r.cep --key 2 -i e.jsonl --lateness 2s
    says "the key's clock is set back to this time"
    says "1970-01-01T00:00:30.000Z
    ALERT (match, late): 2"
}

@test "explain says why an event is unplaced" {
    echo 'rule r { key n match a where s == "a" then b where s == "b" within 1h }' >r.cep
    printf '{"ts":%s,"n":%s,"s":"%s"}\n' 100 0 tick 50 1 a 101 0 tick 40 1 b 102 1 b >e.jsonl
    run -3 "$WEIR" explain r.cep --key 1 -i e.jsonl --lateness 2s
    says "the key already holds a later event, so this one counts only where order does not matter
    unplaced: "
    says "the key's clock catches up"
    says "ALERT (match): r"
}

@test "a test with a lateness expects late and retracted alerts, and unplaced events" {
    unpaid
    cat >a.test.yaml <<'END'
rules: r.cep
tests:
  - name: late
    lateness: 2s
    events: [1s: {n: 1, s: order}, 100s: {}, 5s: {n: 1, s: paid}, 20s: {n: 2, s: order}, 101s: {}, 15s: {n: 2, s: order}]
    alerts: [11s r: {late: false}, 11s r: {kind: retracted}, 30s r: {late: true}]
    unplaced: 1
END
    run -0 "$WEIR" test a.test.yaml
    sed 's/late: true/late: false/; /unplaced/d' a.test.yaml >b.test.yaml
    run -1 "$WEIR" test b.test.yaml
    says "unplaced events: 1, and the test expects 0"
    says 'missing:    30s r: {"kind": "match", "late": false}'
    sed -i /lateness/d a.test.yaml
    run -2 "$WEIR" test a.test.yaml
    says 'without `lateness` the events are sorted'
}

@test "a late payment that another stream delivers before its late order prevents the alert" {
    echo 'rule r { from orders, pay key n match o where stream() == "orders" then not p where stream() == "pay" within 60s alert "{n}" }' >r.cep
    printf '{"ts":%s,"n":%s}\n' 600.1 0 10 1 10 2 10 3 630 0 >orders.jsonl
    printf '{"ts":%s,"n":%s}\n' 600 0 20 1 10 2 70 3 700 0 >pay.jsonl
    run --separate-stderr -3 "$WEIR" replay r.cep -i orders.jsonl -i pay.jsonl --lateness 2s
    [ "$(jq -r 'select(.late).message' <<<"$output")" = 3 ]
    run -3 "$WEIR" explain r.cep --key 1 -i orders.jsonl -i pay.jsonl --lateness 2s
    says "no alert: an event that came before a late one of the match"
}

@test "a heartbeat that retracts an absence and cannot start its own match is unplaced" {
    echo 'rule r { key n match a then not b within 60s }' >r.cep
    printf '{"ts":%s,"n":%s}\n' 0 1 200 1 205 0 30 1 210 0 >e.jsonl
    run -3 "$WEIR" replay r.cep -i e.jsonl --lateness 2s
    says '"kind":"retracted"'
    says "1 unplaced"
}

# kinds RULE-CLAUSES TIME STEP...: what comes of one key's events, where `tick` only moves time on.
kinds() {
    echo "rule r { filter s != \"tick\" match o where s == \"o\" then not p where s == \"p\" within 60s $1 }" >r.cep
    printf '{"ts":%s,"s":"%s"}\n' "${@:2}" >e.jsonl
    "$WEIR" replay r.cep -i e.jsonl --lateness 2s 2>/dev/null | jq -r '"\(.kind) \(.time[14:19])"' | paste -sd,
}

@test "a retraction lets out the true absence that the false one withheld" {
    for clause in 'resolve when s == "ok"' 'suppress 10m'; do
        [ "$(kinds "$clause" 0 o 30 o 40 o 200 tick 10 p 2000 tick)" = "match 01:00,retracted 01:00,match 01:30" ]
        [ "$(kinds "$clause" 0 o 30 o 40 o 200 tick 35 p 2000 tick)" = "match 01:00,retracted 01:00,match 01:40" ]
        [ "$(kinds "$clause" 0 o 30 o 40 o 200 tick 45 p 2000 tick)" = "match 01:00,retracted 01:00" ]
    done
}

@test "an absence that is disproved while suppress holds it back is not sent" {
    clauses='suppress 5m resolve when s == "ok"'
    [ "$(kinds "$clauses" 0 o 70 ok 80 o 200 tick 90 p 2000 tick)" = "match 01:00,resolved 01:10" ]
    [ "$(kinds "$clauses" 0 o 70 ok 80 o 100 o 200 tick 90 p 2000 tick)" = "match 01:00,resolved 01:10,match 06:00" ]
}

@test "a backlog from before a running suppression has a suppression of its own" {
    echo 'rule r { match e where bad suppress 60s alert "{ts}" }' >r.cep
    printf '{"ts":%s,"bad":%s}\n' 1000 true 1010 false 100 true 130 true 500 true 300 true 990 true 1020 true 1060 true >e.jsonl
    run --separate-stderr -3 "$WEIR" replay r.cep -i e.jsonl --lateness 2s
    [ "$(jq -r .message <<<"$output" | sort -n | paste -sd,)" = 100,300,500,1000,1060 ]
}

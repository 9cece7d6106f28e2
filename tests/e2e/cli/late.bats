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

#!/usr/bin/env bats
# Which field is an event's time, and what order a file's times give its events.
load common

# A config for the service, which reads the file with the further settings of its source.
config() {
    printf 'sources: {e: {file: %s, %s}}\nrules: each.cep\nstate: state\n' "$1" "$2" >weir.yaml
}

@test "the time field is found in any letter case, and a rule may name it" {
    echo 'rule r { match e alert "{n} {Timestamp} {time()}" }' >r.cep
    printf '{"Timestamp":1767600001,"n":1}\n{"tImE":"2026-01-05 08:00:02","n":2}\n{"@TimeStamp":1767600003,"n":3}\n{"TS":1767600005,"ts":1767600004,"n":4}\n' >e.jsonl
    messages r.cep -i e.jsonl
    [ "$status:$output" = "0:1 1767600001 2026-01-05T08:00:01.000Z,2 null 2026-01-05T08:00:02.000Z,3 null 2026-01-05T08:00:03.000Z,4 null 2026-01-05T08:00:04.000Z" ]
    echo '2026-01-05T08:00:01Z 1' >e.log
    messages each.cep -i e.log --parse '^(?<Time>\S+) (?<n>.*)'
    [ "$status:$output" = 0:1 ]
}

@test "a column serves every spelling that has no column of its own" {
    echo 'rule a { match e alert "{User} {user} {USER} {TIME} {time()}" }' >r.cep
    printf 'TIME,User,USER\n1767600001,ann,bob\n' >e.csv
    messages r.cep -i e.csv
    [ "$status:$output" = "0:ann ann bob 1767600001 2026-01-05T08:00:01.000Z" ]
}

@test "of several time fields, the most plausible counts" {
    echo 'rule r { match e alert "{time()}" }' >r.cep
    for members in '"time":0.25,"ts":1767600001' '"timestamp":"soon","Time":"2026-01-05T08:00:01Z"' \
        '"@timestamp":"1970-01-01T00:00:00Z","time":12,"TS":1767600001000' '"time":{"ms":3},"ts":"1767600001"' \
        '"time":1767600001,"ts":"2026-02-02T00:00:00Z"'; do
        messages r.cep -i - <<<"{$members}"
        [ "$status:$output" = 0:2026-01-05T08:00:01.000Z ]
    done
    messages r.cep -i - <<<'{"time":0.25,"ts":"1975-01-01"}'
    [ "$output" = 1975-01-01T00:00:00.000Z ]
    messages r.cep -i - --time time <<<'{"time":0.25,"ts":1767600001}'
    [ "$output" = 1970-01-01T00:00:00.250Z ]
    printf 'Time,ts\n0.25,1767600001\n' >e.csv
    messages r.cep -i e.csv
    [ "$output" = 2026-01-05T08:00:01.000Z ]
}

@test "a format that cannot give a full time is refused, as a flag and in a config" {
    run -2 "$WEIR" replay each.cep -i - --time-format '%d/%m/%Y %I:%M' </dev/null
    says "add %p"
    config e.jsonl 'time_format: "%H:%M:%S"'
    run -2 "$WEIR" check -c weir.yaml
    says "no full date"
}

# An event every $1 seconds through the night in which Berlin's clocks went back, in local time and as a number.
autumn() {
    seq 1761433200 "$1" 1761447600 | sed 's/^/@/' | TZ=Europe/Berlin date -f - +"{\"time\":\"%F %T\",\"n\":%s,\"pad\":\"$(printf '%0300d' 0)\"}"
}

@test "the hour that autumn repeats keeps its order, at any parallelism and from either end" {
    echo 'rule wrong { match e where time() != parse_time(n) alert "{n}" }' >r.cep
    autumn 1 >e.jsonl
    for tasks in 1 3; do
        messages r.cep -i e.jsonl --timezone Europe/Berlin --lateness 2s -p $tasks
        [ "$status:$output" = 0: ]
        says "14401 events"
        messages r.cep -i e.jsonl --timezone Europe/Berlin --from 2025-10-26T01:10:00Z --to 2025-10-26T01:19:59Z -p $tasks
        [ "$status:$output" = 0: ]
        says "600 events"
    done
    tac e.jsonl >back.jsonl
    messages r.cep -i back.jsonl --timezone Europe/Berlin
    [ "$status:$output" = 0: ]
}

@test "a little disorder in the repeated hour is not taken for the change of clocks" {
    printf '{"time":"2025-10-26 %s","n":%d}\n' 02:30:01 2 02:30:00 1 02:59:58 3 02:00:01 5 02:59:59 4 02:00:02 6 >e.jsonl
    messages each.cep -i e.jsonl --timezone Europe/Berlin
    [ "$status:$output" = 0:1,2,3,4,5,6 ]
}

@test "the service remembers across a restart which of the two hours it is in" {
    echo 'rule each { match e alert "{time()}" }' >each.cep
    config e.jsonl 'timezone: Europe/Berlin'
    echo '{"time":"2025-10-26 02:50:00"}' >e.jsonl
    [ "$("$WEIR" run | jq -r .message)" = 2025-10-26T00:50:00.000Z ]
    echo '{"time":"2025-10-26 02:05:00"}' >>e.jsonl
    [ "$("$WEIR" run | jq -r .message)" = 2025-10-26T01:05:00.000Z ]
}

@test "a file with the newest first gives the bytes of the file in order" {
    echo 'rule r { key k match a where n % 2 == 0 next b where n == $a.n + 1 and n % 500 == 1 within 1s }' >r.cep
    awk 'BEGIN { for (i = 0; i < 30000; i++) printf "{\"ts\":%d,\"k\":1,\"n\":%d,\"pad\":\"%0150d\"}\n", 1e9 + int(i / 4), i, 0 }' >e.jsonl
    "$WEIR" replay r.cep -i e.jsonl >clean
    [ "$(wc -l <clean)" = 60 ]
    tac e.jsonl >back.jsonl
    for tasks in 1 3; do "$WEIR" replay r.cep -i e=back.jsonl -p $tasks | cmp - clean; done
    tac e.jsonl | "$WEIR" replay r.cep -i e=- | cmp - clean
    gzip back.jsonl
    "$WEIR" replay r.cep -i e=back.jsonl.gz --lateness 1d | cmp - clean
}

@test "ties keep their order unless the times fall and never rise" {
    printf '{"ts":%d,"n":%d}\n' 2 3 1 2 1 1 >e.jsonl
    echo oops >>e.jsonl
    messages each.cep -i e.jsonl
    [ "$status:$output" = 3:1,2,3 ]
    says "e.jsonl:4: rejected"
    awk 'BEGIN { for (i = 0; i < 20000; i++) printf "{\"ts\":%d,\"n\":%d}\n", 1e9 - int(i / 2), i }' >e.jsonl
    echo '{"ts":1000000001,"n":-1}' >>e.jsonl
    echo 'rule r { match e where n < 2 or n >= 19998 alert "{n}" }' >r.cep
    messages r.cep -i e.jsonl
    [ "$status:$output" = 0:19998,19999,0,1,-1 ]
    says "20001 events"
}

@test "the service reads such a file from the bottom too, and only once" {
    config e.jsonl 'lateness: 1m'
    printf '{"ts":%d,"n":%d}\n' 2 3 1 2 1 1 >e.jsonl
    [ "$("$WEIR" run | jq -r .message | paste -sd,)" = 1,2,3 ]
    echo '{"ts":5,"n":4}' >>e.jsonl
    [ "$("$WEIR" run | jq -r .message | paste -sd,)" = 4 ]
}

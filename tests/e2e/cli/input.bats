#!/usr/bin/env bats
# Files as people have them, and bad input.
load common

@test "a bad line is placed, and costs only itself" {
    printf '{"ts":1,"n":1}\n\n[1]\n{"n":2}\n{"ts":"soon"}\n{"ts":2,"n":\xff}\n{"ts":3,"n":3}' >e.jsonl
    messages each.cep -i e.jsonl
    [ "$status:$output" = 3:1,3 ]
    says "e.jsonl:3: rejected: it is not a JSON object"
    says "e.jsonl:4: rejected: it has no time"
    says 'e.jsonl:5: rejected: its time "soon" is not a date'
    says "e.jsonl:6: rejected: it is not UTF-8"
    says "4 rejected"
}

@test "an oversized line is passed over" {
    { echo '{"ts":1,"n":1}' && head -c 20000000 /dev/zero | tr '\0' x && printf '\n{"ts":2,"n":2}\n'; } >e.jsonl
    messages each.cep -i e.jsonl
    [ "$status:$output" = 3:1,2 ]
    says "e.jsonl:2: rejected: it is larger than 8 MiB"
}

@test "CSV from a spreadsheet gives the clean file's alerts" {
    printf 'time,n\n2026-01-05 08:00:01,007\n2026-01-05 08:00:02,"a;b"\n' >e.csv
    "$WEIR" replay each.cep -i e.csv >clean
    [ "$(jq -r .message clean | paste -sd,)" = "007,a;b" ]
    printf '\xef\xbb\xbfExport of Monday;\r\n\r\nTime;N;\r\n2026-01-05 08:00:01;007;\r\n;;\r\n2026-01-05 08:00:02;"a;b";\r\n' >e.csv
    "$WEIR" replay each.cep -i e.csv | cmp - clean
    printf 'time\tn\r2026-01-05 08:00:01\t007\r2026-01-05 08:00:02\ta;b\r' >e.tsv
    "$WEIR" replay each.cep -i e.tsv | cmp - clean
}

@test "a quoted cell may span lines, and a stray quote costs one row" {
    printf 'ts,n\n1,"x\ny"\n2,"open\n3,3\n4,4,4\n5,5\n' >e.csv
    messages each.cep -i e.csv
    [ "$status:$output" = 3:x,y,3,5 ]
    says "e.csv:4: rejected: a quote is not closed"
    says "e.csv:6: rejected: it has 3 cells, but the header has 2"
}

@test "a spreadsheet's numbers are numbers, and what is ambiguous is pointed out" {
    echo 'rule r { match e where n > 1 alert "{n}" }' >r.cep
    printf 'ts;n\n46027,1;1,5\n46027,2;1.499,5\n46027,3;1,499.25\n46027,4;1,499\n46027,5;2 000,5\n' >e.csv
    messages r.cep -i e.csv
    [ "$status:$output" = 0:1.5,1499.5,1499.25,2000.5 ]
    says "look like a spreadsheet's day numbers"
    says '`n` holds the text "1,499"'
}

@test "a text that an alert uses as a number is pointed out too" {
    echo 'rule r { match e alert "{n * 2}" }' >r.cep
    messages r.cep -i - <<<'{"ts":1,"n":"12 kg"}'
    [ "$status:$output" = 0:null ]
    says '`n` holds the text "12 kg"'
}

@test "a column with decimal commas has points between thousands, and a minus sign is one" {
    echo 'rule r { match e alert "{n * 2} {m * 2}" }' >r.cep
    printf 'ts;n;m\n1;1,5;1.5\n2;12.000;12.000\n3;−1 200;−3.25\n' >e.csv
    messages r.cep -i e.csv
    [ "$status:$output" = "0:3 3,24000 24,-2400 -6.5" ]
}

@test "CSV with no time column says what to do" {
    printf 'when,n\n1,1\n' >e.csv
    messages each.cep -i e.csv
    [ "$status" = 1 ]
    says "name the time column with --time"
    messages each.cep -i e.csv --time e=when
    [ "$status:$output" = 0:1 ]
}

@test "text is read by a regex, a time format and a zone" {
    echo 'rule r { match e where code >= 500 alert "{time()} {line}" }' >r.cep
    printf '05/01/2026 09:00 503\nnoise\n05/01/2026 09:01 200\n' >e.log
    messages r.cep -i e.log --parse '^(?<time>.{16}) (?<code>\d+)' --time-format '%d/%m/%Y %H:%M' --timezone Europe/Berlin
    [ "$status:$output" = "3:2026-01-05T08:00:00.000Z 05/01/2026 09:00 503" ]
    says "e.log:2: rejected: it does not match"
}

@test "UTF-16 is named as the cause" {
    echo '{"ts":1,"n":1}' | iconv -t UTF-16 >e.jsonl
    messages each.cep -i e.jsonl
    [ "$status" = 1 ]
    says "UTF-16"
}

@test "a late event counts at the watermark, and the message names the setting" {
    printf '{"ts":100,"n":1}\n{"ts":99,"n":2}\n{"ts":90,"n":3}\n' >e.jsonl
    messages each.cep -i e.jsonl --lateness 2s
    [ "$status:$output" = 3:3,2,1 ]
    says "e.jsonl:3: late"
    says "--lateness 10s would have taken it"
}

@test "equal times go by the order of the streams, then by line" {
    printf '{"ts":1,"n":"z1"}\n{"ts":1,"n":"z2"}\n' >z.jsonl
    messages each.cep -i z.jsonl -i a=- <<<'{"ts":1,"n":"a"}'
    [ "$status:$output" = 0:z1,z2,a ]
}

@test "tasks that share a file agree with one task on what is late" {
    awk 'BEGIN { srand(2); for (i = 0; i < 100000; i++) printf "{\"ts\":%.3f,\"n\":%d,\"pad\":\"%060d\"%s\n", 1e9 + i / 100 - (rand() < 0.01) * rand() * 40, i, 0, i % 9999 ? "}" : "" }' >e.jsonl
    for tasks in 1 4; do
        "$WEIR" replay each.cep -i e.jsonl --lateness 2s -p $tasks 2>"err$tasks" >"out$tasks" || [ $? = 3 ]
    done
    cmp out1 out4
    cmp <(sort err1) <(sort err4)
    [ "$(grep -c ': late:' err1)" -gt 500 ]
}

@test "odd lines deep in a file cost only themselves, and keep their numbers" {
    echo 'rule odd { match e where n > 0 alert "{n}" }' >odd.cep
    filler() { yes '{"ts":1,"n":0,"pad":"0123456789012345678901234567890123456789"}' | head -n 20000; }
    {
        filler && printf '{"ts":1,"n":1}\r\n\n \n\xef\xbb\xbf{"ts":1,"n":2}\n{"ts":1,"n":9}{"ts":1,"n":9}\n{"ts":1,\n"n":9}\n'
        filler && printf '{"ts":1,"n":3,"pad":"%0600000d"}\n{"ts":1,"n":9,"pad":"%09000000d"}\n' 0 0
        filler && printf '{"ts":1,"n":"9\n{"ts":1,"n":4}'
    } >e.jsonl
    for tasks in 1 3; do
        messages odd.cep -i e.jsonl -p $tasks
        [ "$status:$output" = 3:1,2,3,4 ]
        for line in 20005 20006 20007 40009 60010; do says "e.jsonl:$line: rejected"; done
    done
}

@test "a large file in any order is sorted on disk" {
    echo 'rule r { key k match a next b where n != $a.n + 1000 within forever }  rule last { match e where n == 399999 }' >r.cep
    awk 'BEGIN { for (i = 0; i < 400000; i++) { n = i * 7919 % 400000; printf "{\"ts\":%d,\"k\":%d,\"n\":%d,\"pad\":\"%0200d\"}\n", n, n % 1000, n, 0 } }' >e.jsonl
    messages r.cep -i e.jsonl
    [ "$status:$output" = 0:last ]
    TMPDIR=$PWD/missing run --separate-stderr "$WEIR" replay r.cep -i e.jsonl
    [ "$status" = 1 ]
    says "temporary file in $PWD/missing"
}

@test "a bad byte costs no event, and is counted and placed, at any parallelism" {
    echo 'rule r { match e where n != "" alert "{n}" }' >r.cep
    { yes '{"ts":1,"n":"","pad":"0123456789012345678901234567890123456789"}' | head -n 70000 && printf '{"ts":2,"n":"a\xffb","v":NaN}\n'; } >e.jsonl
    for tasks in 1 3; do
        run -0 --separate-stderr "$WEIR" replay r.cep -i e.jsonl -p $tasks
        [[ $output == *'{"ts":2,"n":"a�b","v":null}'* ]]
        says "e.jsonl:70001: mended"
        says "70001 events, 1 alert, 1 mended"
    done
}

@test "CSV in another encoding keeps its rows and its header" {
    printf 'ts,n,gr\xf6\xdfe\n1,J\xfcrgen,2\n2,1.10,3\n' >e.csv
    messages each.cep -i e.csv
    [ "$status:$output" = 0:J�rgen,1.10 ]
    says "e.csv:2: mended"
}

@test "whatever is dropped gives status 3, also under explain and --against" {
    echo 'rule each { match a+ combinations where n > 0 then b where n < 0 within 1h skip none }' >heavy.cep
    seq 20 | jq -c '{ts: ., n: .}' >e.jsonl
    run -3 "$WEIR" replay heavy.cep -i e.jsonl
    says "started matches shed"
    run -3 "$WEIR" replay heavy.cep -i e.jsonl --against each.cep
    says "started matches shed"
    run -3 "$WEIR" replay each.cep -i e.jsonl --against heavy.cep
    says "with the old rules: 20 events"
    seq 3 | jq -c '{ts: ., n: .}' >e.jsonl
    echo nonsense >control.jsonl
    run -3 "$WEIR" explain each.cep -i e.jsonl --control control.jsonl
    says "1 update or row rejected"
}

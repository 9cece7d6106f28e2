#!/usr/bin/env bats
# A regex that reaches the limit of its work, wherever it is run.
load common

# The second event has a text on which /(?=[a-z]*\d)/ would take 5,000 million steps.
events() {
    printf '{"ts":1,"n":1,"s":"a1"}\n{"ts":2,"n":2,"s":"%s"}\n{"ts":3,"n":3,"s":"a"}\n' "$(head -c 100000 /dev/zero | tr '\0' a)" >e.jsonl
}

# Runs the service over a file, and sets $letters to the place, the reason and the size of each dead letter.
serve() {
    printf 'rules: r.cep\nsources: {e: {file: %s}}\ndead_letters: {file: dead.jsonl}\n' "$1" >weir.yaml
    run --separate-stderr -0 "$WEIR" run -p 3
    letters=$(jq -r '"\(.stream)|\(.position)|\(.reason)|\(.text | length)"' dead.jsonl)
    echo "$letters"
}

REASON='the regex /(?=[a-z]*\d)/ reached its limit of work on a text of 100000 bytes'

@test "in a gate it is reported with its place, and other rules still see the event" {
    events
    echo 'rule r { match e where s matches /(?=[a-z]*\d)/ alert "r{n}" } rule s { match e where n == 2 alert "s{n}" }' >r.cep
    messages r.cep -i e.jsonl
    [ "$status:$output" = 3:r1,s2 ]
    says "e.jsonl:2: undecided: $REASON"
    says "1 regex match given up"
    serve e.jsonl
    [ "$letters" = "e|e.jsonl:2|$REASON|100021" ]
}

@test "in a condition that reads the match, and in an alert's text" {
    events
    for rule in 'match a where n == 1 then b where n == $a.n + 2 or s matches /(?=[a-z]*\d)/ within 1m alert "{n}"' \
        'match a where n == 2 then b within 1m field f = extract($a.s, /(?=[a-z]*\d)/) alert "{n}"'; do
        echo "rule r { $rule }" >r.cep
        messages r.cep -i e.jsonl
        [ "$status:$output" = 3:3 ]
        says "e.jsonl, record 2: undecided: $REASON"
        says "1 regex match given up"
        rm -rf state dead.jsonl
        serve e.jsonl
        [ "$letters" = "e|e.jsonl, record 2|$REASON|100021" ]
        [ "$(jq -r 'select(.rule == "r") | .message' <<<"$output")" = 3 ]
        [[ $output != *'"reason":"the regex'* ]]
    done
}

@test "in --parse the line is rejected" {
    { head -c 100000 /dev/zero | tr '\0' a && printf ' \n7 8\n'; } >e.log
    messages each.cep -i e.log --parse '(?=[a-z]*\d)(?<time>\d) (?<n>\d)'
    [ "$status:$output" = 3:8 ]
    says "e.log:1: rejected: the parse regex reached its limit"
    says "1 regex match given up"
}

@test "it is decided without backtracking where that is possible" {
    echo 'rule r { match e where s matches /(a+)+$/ alert "{n}" }' >r.cep
    printf '{"ts":1,"n":%d,"s":"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa%s"}\n' 1 b 2 'b a' >e.jsonl
    messages r.cep -i e.jsonl
    [ "$status:$output" = 0:2 ]
}

@test "it does not count where another test has decided the gate" {
    events
    echo 'rule r { match e where s matches /(?=[a-z]*\d)/ and n + 1 < 3 alert "{n}" }' >r.cep
    messages r.cep -i e.jsonl
    [ "$status:$output" = 0:1 ]
}

@test "a regex of nearly PCRE2's greatest size loads and matches" {
    echo "rule r { match e where s matches /$(seq -f 'e%g-\d+\w+x' 2500 | paste -sd'|')/ alert \"{n}\" }" >r.cep
    messages r.cep -i - <<<'{"ts":1,"n":1,"s":"see e2499-12abx"}
{"ts":2,"n":2,"s":"see e2499-abx"}'
    [ "$status:$output" = 0:1 ]
}

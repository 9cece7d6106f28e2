#!/usr/bin/env bats
# Fields that a rule reads and no event has had.
load common

# Sets $output to the summary's lines about them.
unseen() {
    run -0 "$WEIR" replay "$@"
    output=$(grep 'no event has had' <<<"$output" || true)
    echo "$output"
}

@test "each is named with its rules and the nearest name, also when no event passes a gate" {
    echo 'rule a { match e where outcom == 1 and usr.name == 1 and host == 1 and PID == 1 and files.size == 1 and zebra == 1 and n == 0 }
          rule b { match e where outcom == 2 and geo.city == 1 }' >r.cep
    echo '{"ts":1,"n":1,"outcome":1,"user":{"name":1},"agent":{"host":1},"pid":1,"files":[{"size":1}],"geo.city":2}' >e.jsonl
    unseen r.cep -i e.jsonl
    diff - <(echo "$output") <<'END'
no event has had `PID`, which is read by the rule a; did you mean `pid`?
no event has had `files.size`, which is read by the rule a; did you mean `files[0].size`?
no event has had `host`, which is read by the rule a; did you mean `agent.host`?
no event has had `outcom`, which is read by the rules a, b; did you mean `outcome`?
no event has had `usr.name`, which is read by the rule a; did you mean `user.name`?
no event has had `zebra`, which is read by the rule a
END
}

@test "a field counts in any of the rule's streams, and in no other" {
    echo 'rule both { match e where x == 9 or y == 9 } rule one { from a match e where y == 9 } rule quiet_stream { from c match e where z == 9 }' >r.cep
    echo '{"ts":1,"x":1}' >a.jsonl
    echo '{"ts":1,"y":1}' >b.jsonl
    touch c.jsonl
    unseen r.cep -i a.jsonl -i b.jsonl -i c.jsonl
    [ "$output" = 'no event has had `y`, which is read by the rule one' ]
}

@test "one event in a large file is enough, at any parallelism" {
    echo 'rule r { match e where rare == 9 or scarse == 9 }' >r.cep
    { yes '{"ts":1,"pad":"0123456789012345678901234567890123456789012345"}' | head -n 80000 && echo '{"ts":2,"rare":1,"scarce":1}'; } >e.jsonl
    for tasks in 1 3; do
        unseen r.cep -i e.jsonl -p $tasks
        [ "$output" = 'no event has had `scarse`, which is read by the rule r; did you mean `scarce`?' ]
    done
}

@test "alerts that a rule reads are looked at, and a key's name is no field" {
    echo 'rule a { key who = n match e alert "{who}" } rule b { from rule a match e where mesage == "1" or severity == "x" }' >r.cep
    unseen r.cep -i - <<<'{"ts":1,"n":1}'
    [ "$output" = 'no event has had `mesage`, which is read by the rule b; did you mean `message`?' ]
}

@test "what has been seen outlasts a restart" {
    echo 'rule r { match e where rare == 9 or never == 9 }' >r.cep
    printf 'rules: r.cep\nsources: {e: {file: "-"}}\n' >weir.yaml
    "$WEIR" run <<<'{"ts":1,"rare":1}'
    run -0 "$WEIR" run -p 3 <<<'{"ts":2}'
    says 'no event has had `never`'
    [[ $output != *'`rare`'* ]]
}

#!/usr/bin/env bats
# Params, tables and updates.
load common

# Sends an update, which must be refused with these words and change nothing.
refused() {
    echo "$1" >c.jsonl
    messages r.cep -i - --control c.jsonl <<<'{"ts":5,"n":7}'
    [ "$status:$output" = 3:7 ]
    says "c.jsonl:1: rejected: "
    says "$2"
}

@test "a bad update is explained, and changes nothing" {
    echo 'param limit = 1 param s = [] table t key k rule r { match e where n > $limit alert "{n}" } rule up { from rule r match e quiet }' >r.cep
    refused 'nonsense' "not valid JSON"
    refused '{"op":"sett"}' 'did you mean `set`?'
    refused '{"op":"set","param":"limt","value":9}' 'did you mean `limit`?'
    refused '{"op":"set","param":"limit","valeu":9}' 'did you mean `value`?'
    refused '{"op":"set","param":"limit","value":"many"}' "must be a number"
    refused '{"op":"set","param":"limit","value":9,"at":"noon"}' '`at` is not a time'
    refused '{"op":"set","param":"s","value":9}' "is a set"
    refused '{"op":"upsert","table":"t","row":{"v":1}}' 'has no `k`'
    refused '{"op":"disable","rule":"nobody"}' 'no rule `nobody`'
    refused '{"op":"delete","rule":"r"}' 'cannot be deleted while `up` names it'
    refused '{"op":"put","source":"param limit = 9 rule r { from rule up match e }"}' 'circle through `up`, `r`'
    refused '{"op":"put","source":"param limit = []"}' "already a param"
    refused '{"op":"put","source":"param limit = \"x\""}' 'cannot get another type while the rule `r` names it'
    refused '{"op":"remove","param":"limit"}' 'cannot be removed while the rule `r` names it'
    refused '{"op":"remove","table":"limit"}' 'there is no table `limit`'
    refused '{"op":"put","source":"param s = []","remove":["s"]}' 'both declared and removed'
}

@test "check finds mistakes between rules and files" {
    mkdir rules
    echo 'rule a { match e where n > $limit on match enable b for 1m }' >rules/a.cep
    echo 'param limit = 1 rule b { match e disabled }' >rules/b.cep
    run -0 "$WEIR" check rules
    for mistake in 'key $limit match e|cannot read a param' 'match e where n == $limit.x|has no parts' \
        'match e on match add n to $limit|is a param' 'match e on match disable c|after 1s' 'from rule bb match e|no rule `bb`'; do
        echo "rule c { ${mistake%|*} }" >rules/c.cep
        run -2 "$WEIR" check rules
        says "${mistake#*|}"
    done
}

@test "a new wording may read a field that started matches did not keep" {
    echo 'rule r { match a then not b within 9s }' >r.cep
    echo '{"op":"put","at":3,"source":"rule r { match a then not b within 9s alert \"{$a.who}\" }"}' >c.jsonl
    messages r.cep -i - --control c.jsonl --drain <<<'{"ts":1,"who":"x"}'
    [ "$output" = x ]
}

@test "a filter on a param hides events from next" {
    echo 'param noise = ["n"] rule r { filter t not in $noise match a where t == "a" next b where t == "b" within 9s alert "{$noise}" }' >r.cep
    messages r.cep -i - <<<$'{"ts":1,"t":"a"}\n{"ts":2,"t":"n"}\n{"ts":3,"t":"b"}'
    [ "$output" = '["n"]' ]
}

@test "a match that waited acts when it is released" {
    echo 'param p = 0 rule w { match a where t == "a" then b where t == "b" and v == $a.v within 10s skip past last quiet on match set $p = 1 }
          rule r { match e where t == "x" alert "{$p}" }' >r.cep
    printf '{"ts":%s,"t":"%s","v":%s}\n' 1 a 1 2 a 2 3 b 2 4 x 0 11 x 0 12 x 0 >e.jsonl
    messages r.cep -i e.jsonl
    [ "$output" = 0,0,1 ]
}

@test "tables come from CSV or JSON Lines, and a bad row costs only itself" {
    echo 'table assets key ip rule r { match e where $assets[src] != null alert "{$assets[src].owner.team}" }' >r.cep
    printf '{"ts":1,"src":"a"}\n{"ts":2,"src":7}\n{"ts":3,"src":"z"}\n' >e.jsonl
    printf 'Assets\r\nIP;Owner.Team\r\na;ops\r\n7;dev\r\n' >t.csv
    messages r.cep -i e.jsonl --table assets=t.csv
    [ "$status:$output" = 0:ops,dev ]
    printf '{"ip":"a","owner":{"team":"ops"}}\n{"owner":1}\n{"ip":"7","owner":{"team":"dev"}}\n' >t.jsonl
    messages r.cep -i e.jsonl --table assets=t.jsonl
    [ "$status:$output" = 3:ops,dev ]
    says 't.jsonl:2: rejected: the row has no `ip`'
}

@test "a table's file may be a plain list of keys" {
    echo 'table t key id rule r { match e where $t[k] != null alert "{$t[k].id}" }' >r.cep
    printf '{"ts":1,"k":"%s"}\n' 007 7 1.10 1.1 'C#' 'a b' '{3F2504E0}' 'say \"no\"' '# Barred' last >e.jsonl
    printf '\xef\xbb\xbf# Barred\r\n007\r\n\r\n  1.10\t# why\r\nC#\r\n  # gone\r\na b \r\n{3F2504E0}\r\nsay "no"\r\nlast' >t.TXT
    gzip -k t.TXT
    for file in t.TXT t.TXT.gz; do
        messages r.cep -i e.jsonl --table "t=$file"
        [ "$status:$output" = '0:007,1.10,C#,a b,{3F2504E0},say "no",last' ]
    done
    echo '{"id":"last","note":"JSON Lines # in a .txt"}' >t.txt
    messages r.cep -i e.jsonl --table t=t.txt
    [ "$status:$output" = 0:last ]
    echo 'table t ranges net rule r { match e alert "{$t[k].net}" }' >r.cep
    printf '%s\n' '10.0.0.0/8 # all' 10.1.2.3 oops >t.txt
    messages r.cep -i - --table t=t.txt < <(printf '{"ts":1,"k":"%s"}\n' 10.1.2.3 10.9.9.9 11.0.0.1)
    [ "$status:$output" = 3:10.1.2.3,10.0.0.0/8,null ]
    says 't.txt:3: rejected: `oops` is not an address range'
}

@test "a burst of rows keeps its order and its times" {
    echo 'table t key k rule r { match e alert "{$t[k].v}" }' >r.cep
    seq 0 29999 | awk '{ printf "{\"op\":\"upsert\",\"table\":\"t\",\"row\":{\"k\":%d,\"v\":%d},\"at\":%d}\n", $1 % 7, $1, $1 < 20000 ? 10 : $1 }' >c.jsonl
    echo '{"op":"delete","table":"t","key":1,"at":10}' >>c.jsonl
    messages r.cep -i - --control c.jsonl < <(printf '{"ts":%d,"k":%d}\n' 10 0 11 0 11 1 21001 0 40000 0)
    [ "$status:$output" = 0:null,19999,null,21000,29995 ]
}

@test "a name may be removed or retyped, and an old version finishes with what it had" {
    echo 'param p = 1 table t key a rule r { match x where n == 1 then y where n == 2 within 1h alert "{$p} {$t[k].v}" }' >r.cep
    cat >c.jsonl <<'END'
{"op":"upsert","table":"t","row":{"a":"k","v":"old"}}
{"op":"set","param":"p","value":2,"at":50}
{"op":"put","at":10,"source":"param p = [\"x\"] table t key b rule r { match e where n == 3 alert \"{$p} {$t[k].v}\" }"}
{"op":"upsert","table":"t","row":{"b":"k","v":"new"},"at":20}
{"op":"put","at":70,"source":"","delete":["r"],"remove":["p"]}
{"op":"remove","table":"t","at":71}
{"op":"put","at":72,"source":"table t key b param p = 5m rule r { match e alert \"{$p} {$t[k].v}\" }"}
END
    messages r.cep -i - --control c.jsonl < <(printf '{"ts":%d,"n":%d,"k":"k"}\n' 1 1 11 3 60 2 61 3 80 3)
    [ "$status:$output" = '0:["x"] null,2 old,["x"] new,5m null' ]
}

@test "a rule set has a limit as a whole, at once or bit by bit" {
    big() { echo "rule r$1 { match (a{400} then b){400} within 1h }"; }
    for n in $(seq 1000); do big "$n"; done >big.cep
    run -2 "$WEIR" check big.cep
    says "the patterns of all rules together are over the limit of 256 MiB"
    for n in $(seq 22); do big "$n" | jq -Rc '{op: "put", source: .}'; done >c.jsonl
    echo '{"op":"delete","rule":"r1"}' >>c.jsonl
    big 99 | jq -Rc '{op: "put", source: .}' >>c.jsonl
    messages each.cep -i - --control c.jsonl <<<'{"ts":1,"n":7}'
    [ "$status:$output" = 3:7 ]
    says "c.jsonl:22: rejected"
    [[ $stderr != *c.jsonl:2[34]* ]]
}

@test "the worked example" {
    cd "$ROOT/examples"
    messages rules/brute_force.cep rules/takeover.cep -i auth.jsonl -i payments.jsonl --control control.jsonl
    [ "$(cut -d, -f3- <<<"$output")" = "card7: 640 is over the limit of 300 for user17,card9: 900 is over the limit of 800 for user23" ]
}

@test "a table of ranges gives the narrowest that holds an address" {
    echo 'table zones ranges net rule r { match e alert "{$zones[ip].name}" }' >r.cep
    printf '%s\r\n' net,name 10.0.0.0/8,wide '10.1.2.9/24 ,office' 10.1.2.3,host 2001:DB8::/32,six 10.0.0.0/33,bad >zones.csv
    printf '{"ts":%s,"ip":"%s"}\n' 1 10.9.9.9 2 10.1.2.4 3 10.1.2.3 4 ::ffff:10.1.2.4 5 2001:db8::1 6 11.0.0.1 7 junk \
        11 10.1.2.4 12 11.0.0.1 >e.jsonl
    printf '%s\n' '{"op":"delete","table":"zones","key":"10.1.2.0/24","at":10}' \
        '{"op":"upsert","table":"zones","row":{"net":"0.0.0.0/0","name":"any"},"at":10}' >control.jsonl
    messages r.cep -i e.jsonl --table zones=zones.csv --control control.jsonl
    [ "$output" = "wide,office,host,office,six,null,null,wide,any" ]
    says 'zones.csv:6: rejected: `10.0.0.0/33` is not an address range'
    echo 'table zones ranges net rule r { key ip match e expect keys from $zones }' >r.cep
    run -2 "$WEIR" check r.cep
    says "has ranges, and no keys to expect"
}

@test "a rule that switches itself off drops its matches, whatever reads it and wherever a round ends" {
    echo 'rule r { key k match a where t == "a" then b where t == "b" within 10s alert "{k}" on match disable r after 1s for 1s }
        rule reader { from rule r match x where kind == "none" }' >r.cep
    for first in 0 4 5.5 6; do
        printf '{"ts":%s,"k":%s,"t":"%s"}\n' "$first" 9 a 6 1 a 10.5 1 b 11 2 a 14 2 b >e.jsonl
        for skipped in 0 1; do
            messages r.cep -i - < <(tail -n +$((1 + skipped)) e.jsonl)
            [ "$output" = 1 ]
        done
    done
}

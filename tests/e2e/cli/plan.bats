#!/usr/bin/env bats
# weir plan

load common

@test "a replay's plan has a late task after its sort, unless attributes are off" {
    run "$WEIR" plan each.cep -p 3
    says "sort x1 [emits only at end of input]"
    says "files > route x1"
    says "match x3"
    says "stdout x1 [starts late]"
    says "1 after e [completes]"
    run "$WEIR" plan each.cep --no-attributes
    says "sort > stdout x1"
    [[ $output != *"keeps no records"* ]]
}

@test "alerts are the same with the attributes off" {
    arguments=("$ROOT/examples/rules/brute_force.cep" -i "$ROOT/examples/auth.jsonl" --summary)
    "$WEIR" replay "${arguments[@]}" >on 2>&1
    "$WEIR" replay "${arguments[@]}" --no-attributes >off 2>&1
    grep -q brute_force on
    cmp on off
}

@test "a service's plan contacts nothing, and shows no secret in any format" {
    cat >weir.yaml <<'END'
rules: [each.cep]
kafka: {bootstrap.servers: "127.0.0.1:1", sasl.password: hunter2}
sources: {events: {topic: events}}
sinks: {'a "b" \c': {topic: alerts}}
END
    for format in text json dot; do
        "$WEIR" plan -c weir.yaml --format $format >plan.$format
        run ! grep hunter2 plan.$format
    done
    [ "$(jq -c '[.stream_graph.nodes[].name]' plan.json)" = '["coordinator","kafka","route","match","alert log","a \"b\" \\c"]' ]
    [ "$(jq -c '[.job_graph.chains[].nodes]' plan.json)" = '[[0],[1,2],[3],[4,5]]' ]
    dot -Tsvg plan.dot | grep -qF 'a &quot;b&quot; \c'
    [ ! -e state ]
}

@test "Graphviz draws every example" {
    "$WEIR" plan "$ROOT/examples/rules" --format dot | dot -Tsvg >plan.svg
    grep -q 'rule unpaid_order' plan.svg
}

@test "an unknown format or a bad rule is refused" {
    run -2 "$WEIR" plan each.cep --format png
    says "text, json or dot"
    echo 'rule bad {' >bad.cep
    run -2 "$WEIR" plan bad.cep
    says "bad.cep:"
}

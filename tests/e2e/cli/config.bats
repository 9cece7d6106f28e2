#!/usr/bin/env bats
# Mistakes in weir.yaml.
load common

@test "check warns of a sink's glob that no rule matches" {
    printf '%s\n' 'rules: each.cep' 'sources: {e: {file: "-"}}' 'sinks:' '  a: {file: a, rules: ["e*", "weir.*"]}' >weir.yaml
    run -0 "$WEIR" check --strict -c weir.yaml
    echo '  b: {file: b, rules: ["ae*"], except: eahc}' >>weir.yaml
    run -0 "$WEIR" check -c weir.yaml
    says 'weir.yaml:5:25: warning: no rule'"'"'s name matches `ae*`'
    says '`eahc`, which the sink `b` lists'
    run -2 "$WEIR" check --strict -c weir.yaml
}

refuses() {
    printf 'rules: each.cep\n%b\n' "$1" >weir.yaml
    run -2 "$WEIR" check -c weir.yaml
    says "$2"
}

@test "a mistake has a caret and a fix" {
    refuses 'sources:\n  a: {file: x, latenes: 2s}' 'weir.yaml:3:16: error: unknown key
    3 |   a: {file: x, latenes: 2s}
      |                ^~~~~~~
      = did you mean `lateness`?'
}

@test "each kind of mistake is named" {
    refuses 'sources: {a: {file: x, idle: 5}}' "takes a duration"
    refuses 'sources: {a: {file: x, start: first}}' "write latest or earliest"
    refuses 'sources: {a: {file: x, start: -5}}' "or -24h for so long ago"
    refuses 'sources: {a: {file: x, start: -5m}}' "only a topic can start at a time"
    refuses 'sources: {a: {topic: t, start: 2199-01-01T00:00:00Z}}' "this time has yet to come"
    refuses 'sources: {a: {file: x, patience: 5}}' "takes a duration"
    refuses 'sources: {a: {topic: t}}' "no broker is given"
    refuses 'sources: {a: {}}' 'either `topic` or `file`'
    refuses 'sources: [a]' "takes keys with values"
    refuses 'sources: {a: {file: "${WEIR_UNSET}"}}' "WEIR_UNSET is not set"
    refuses 'kafka: {bootstrap.server: x}' 'did you mean `bootstrap.servers`?'
    refuses 'kafka: {security.protocol: tls}' "Invalid value"
    refuses 'kafka: {auto.offset.reset: earliest}' 'write `start: earliest`'
    refuses 'kafka: {acks: 1}' "could be lost"
    refuses 'parallelism: 0' "from 1 to 64"
    refuses 'rules: again' "weir.yaml:2:1: error: this is not valid YAML"
    refuses 'sources:\n\ta: 1' "not valid YAML"
}

@test "mistakes about Kafka records are named" {
    local kafka='kafka: {bootstrap.servers: "127.0.0.1:9092"}\n'
    refuses "${kafka}sources: {a: {topic_pattern: '*.logs'}}" "this is a regex"
    refuses "${kafka}sources: {a: {topic_pattern: x.*}, b: {topic_pattern: x.*}}" "already reads"
    refuses "${kafka}sources: {a: {topic_pattern: .*}}\nsinks: {s: {topic: alerts}}" "would read what it writes"
    refuses "${kafka}sources: {a: {topic_pattern: .*}}\nsinks: {s: {status: incidents}}" "would read what it writes"
    refuses "${kafka}sources: {a: {topic_pattern: .*}}\ndead_letters: {topic: dead}" "its own dead letters"
    refuses "${kafka}sources: {a: {topic: t, metadata: true}}" 'write `metadata: kafka`'
    refuses 'sources: {a: {file: x, metadata: kafka}}' "applies only to topics"
    refuses "${kafka}sources: {a: {topic: t, registry: {url: 'http://127.0.0.1', keys: true}}}" 'only through `metadata`'
    refuses "${kafka}sources: {a: {topic: t, registry: {url: 'http://127.0.0.1', ca: absent.pem}}}" "cannot be read"
    refuses "${kafka}sources: {a: {topic: t, registry: 'me:hunter2@127.0.0.1'}}" "http or https URL"
    [[ $output != *hunter2* ]]
}

@test "a rule that reads no source is an error" {
    echo 'rule r { from auht match e }' >each.cep
    refuses 'sources: {auth: {file: x}}' 'did you mean `auth`?'
}

@test "a secret is never shown" {
    refuses 'kafka: {sasl.pasword: hunter2, ssl.key.pwd: "x,hunter2"}' 'did you mean `sasl.password`?'
    [[ $output != *hunter2* ]]
    refuses 'kafka:\n  sasl.password: hunter2: x' "not valid YAML"
    [[ $output != *hunter2* ]]
}

@test "OAUTHBEARER needs one source of tokens, and a protocol that sends them" {
    local oauth='security.protocol: sasl_ssl, sasl.mechanism: OAUTHBEARER'
    refuses "kafka: {$oauth}" 'OAUTHBEARER needs a source of tokens'
    refuses "kafka: {$oauth, sasl.oauthbearer.token.file: t, sasl.oauthbearer.token.command: c}" 'more than one source'
    refuses 'kafka: {sasl.mechanism: OAUTHBEARER, sasl.oauthbearer.token.file: t}' 'no token would be sent'
    refuses "kafka: {$oauth, sasl.oauthbearer.token.comand: c}" 'did you mean `sasl.oauthbearer.token.command`?'
}

@test "a quiet pipe lets time pass in the service" {
    echo '{rules: each.cep, sources: {e: {file: "-", lateness: 0s, idle: 200ms}}}' >weir.yaml
    : >out
    # shellcheck disable=SC2094
    { echo "{\"ts\":$(date +%s.%N),\"n\":1}" && timeout 20 sh -c 'until [ -s out ]; do sleep 0.1; done' && touch seen; } | "$WEIR" run >out
    [ -e seen ]
}

@test "paths are relative to the config, and the environment is read" {
    mkdir etc
    echo '{"ts":1,"n":7}' >etc/e.jsonl
    printf '\xef\xbb\xbfrules: [../each.cep]\r\nsources:\r\n  e:\r\n    file: ${NAME}.jsonl\r\n' >etc/weir.yaml
    [ "$(NAME=e "$WEIR" run -c etc/weir.yaml | jq -r .message)" = 7 ]
}

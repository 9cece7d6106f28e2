openapi: 3.0.3
info:
  title: weir
  version: "1"
  description: >-
    The API of one running weir. Times are RFC 3339 in UTC, and null where time has not started. Counts are since the
    process started. Later releases may add members.
servers:
  - url: http://127.0.0.1:9480
security:
  - {}
  - token: []
paths:
  /healthz:
    get:
      summary: The process is alive. It needs no token.
      responses:
        "200": {$ref: "#/components/responses/Text"}
  /readyz:
    get:
      summary: The job is running, its state is restored, and it takes updates. It needs no token.
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}
  /metrics:
    get:
      summary: Metrics in Prometheus's text format.
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Error"}
  /v1/openapi.yaml:
    get:
      summary: This file.
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Error"}
  /v1/status:
    get:
      summary: Health, time, partitions, operators, sinks and checkpoints. It answers even when the job is held up.
      responses:
        "200":
          description: The status.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/plan:
    get:
      summary: The stream graph, and the job graph that it is chained into.
      responses:
        "200":
          description: The plan.
          content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/updates:
    post:
      summary: Applies a control message, and answers when a checkpoint holds it.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [op]
              properties:
                op: {type: string, enum: [put, delete, enable, disable, set, upsert, remove]}
                remove:
                  type: array
                  items: {type: string}
                  description: With `put`, params, sets and tables to remove in the same update.
            example: {op: set, param: limit, value: 500}
      responses:
        "200": {$ref: "#/components/responses/Reply"}
        "202": {$ref: "#/components/responses/Reply"}
        "422": {$ref: "#/components/responses/Reply"}
        default: {$ref: "#/components/responses/Error"}
  /v1/check:
    post:
      summary: Checks rules against the running job's params, tables and streams, and changes nothing.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [source]
              properties:
                source: {type: string}
      responses:
        "200":
          description: What a `put` of it would report.
          content:
            application/json:
              schema:
                type: object
                required: [errors, warnings, diagnostics, rules]
                properties:
                  errors: {type: integer}
                  warnings: {type: integer}
                  diagnostics:
                    type: string
                    description: "As `weir check` prints them: `source:LINE:COLUMN: error: ...`, the line, a caret and a hint."
                  rules:
                    type: array
                    description: The first 20, if there is no error.
                    items:
                      type: object
                      required: [name, version, automaton]
                      properties:
                        name: {type: string}
                        version: {type: string}
                        automaton: {$ref: "#/components/schemas/Automaton"}
        default: {$ref: "#/components/responses/Error"}
  /v1/rules:
    get:
      summary: The rules, by name.
      responses:
        "200":
          description: The rules.
          content:
            application/json:
              schema:
                type: object
                required: [rules]
                properties:
                  rules: {type: array, items: {$ref: "#/components/schemas/Rule"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/rules/{rule}:
    parameters: [{$ref: "#/components/parameters/Rule"}]
    get:
      summary: One rule, with its text, its automaton and counts for each step.
      responses:
        "200":
          description: The rule.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Rule"
                  - type: object
                    required: [source, quiet, key, automaton, steps, time]
                    properties:
                      time:
                        allOf:
                          - $ref: "#/components/schemas/Progress"
                          - type: object
                            required: [waits_for]
                            properties:
                              waits_for: {type: array, items: {type: string}, description: The sources whose watermarks it waits for.}
                      source: {type: string}
                      quiet: {type: boolean, description: It sends no alerts.}
                      key: {type: array, items: {type: string}, description: The names of its parts.}
                      automaton: {$ref: "#/components/schemas/Automaton"}
                      steps:
                        type: array
                        nullable: true
                        description: For the current version. Null if the match tasks are held up.
                        items:
                          type: object
                          required: [name, events, partial_matches]
                          properties:
                            name: {type: string}
                            events:
                              type: integer
                              description: Events that met the part of its condition that reads only the event.
                            partial_matches:
                              type: integer
                              description: Those whose last event it took. An estimate beyond 20,000 keys.
        default: {$ref: "#/components/responses/Error"}
  /v1/rules/{rule}/history:
    parameters: [{$ref: "#/components/parameters/Rule"}]
    get:
      summary: The last 20 changes to a rule, newest first. A deleted rule has them too.
      responses:
        "200":
          description: The changes.
          content:
            application/json:
              schema:
                type: object
                required: [history]
                properties:
                  history:
                    type: array
                    items:
                      type: object
                      required: [op, at, origin]
                      properties:
                        op: {type: string, enum: [put, delete, enable, disable]}
                        at: {$ref: "#/components/schemas/Time"}
                        origin: {type: string}
                        version: {type: string, description: Of a put.}
                        source: {type: string, description: Of a put.}
        default: {$ref: "#/components/responses/Error"}
  /v1/rules/{rule}/matches:
    parameters:
      - $ref: "#/components/parameters/Rule"
      - {name: key, in: query, description: Once for each part of the key., schema: {type: array, items: {type: string}}}
    get:
      summary: What the rule holds for one key.
      responses:
        "200":
          description: The earliest 100 partial matches of each version, with the last 100 events of each.
          content:
            application/json:
              schema:
                type: object
                required: [total, queued, window_events, incident_open, matches]
                properties:
                  total: {type: integer}
                  queued: {type: integer, description: Complete matches that wait their turn under a skip mode.}
                  window_events: {type: integer}
                  incident_open: {type: boolean}
                  matches:
                    type: array
                    items:
                      type: object
                      required: [version, started_at, expires_at, waiting_for, length, events]
                      properties:
                        version: {type: string}
                        started_at: {$ref: "#/components/schemas/Time"}
                        expires_at: {$ref: "#/components/schemas/Time"}
                        waiting_for: {type: array, items: {type: string}, description: "Steps; `not NAME` for a closing negation."}
                        length: {type: integer}
                        events:
                          type: array
                          items:
                            type: object
                            required: [step, time, event]
                            properties:
                              step: {type: string}
                              time: {$ref: "#/components/schemas/Time"}
                              event: {type: object, nullable: true, description: Null once the answer has 4 MiB.}
        default: {$ref: "#/components/responses/Error"}
  /v1/params:
    get:
      summary: Params and sets with their current values, and the tables' names.
      responses:
        "200":
          description: The params.
          content:
            application/json:
              schema:
                type: object
                required: [params]
                properties:
                  params:
                    type: array
                    items:
                      type: object
                      required: [name, kind]
                      properties:
                        name: {type: string}
                        kind: {type: string, enum: [param, set, table]}
                        value: {nullable: true, description: "A param's value, or a set's members."}
                        key: {type: string, description: A table's key.}
        default: {$ref: "#/components/responses/Error"}
  /v1/incidents:
    parameters:
      - {name: rule, in: query, schema: {type: string}}
      - $ref: "#/components/parameters/Limit"
    get:
      summary: Open incidents, of rules that have `resolve`.
      responses:
        "200":
          description: Up to `limit` of them, in no order.
          content:
            application/json:
              schema:
                type: object
                required: [total, incidents]
                properties:
                  total: {type: integer}
                  incidents:
                    type: array
                    items:
                      type: object
                      required: [incident, rule, severity, opened_at, key, message, fields]
                      properties:
                        incident: {type: string}
                        rule: {type: string}
                        severity: {type: string}
                        opened_at: {$ref: "#/components/schemas/Time"}
                        key: {type: object}
                        message: {type: string}
                        fields: {type: object}
        default: {$ref: "#/components/responses/Error"}
  /v1/alerts:
    parameters:
      - {name: rule, in: query, schema: {type: string}}
      - {name: after, in: query, description: Only those with a higher `sequence`., schema: {type: integer, minimum: 0}}
      - {name: before, in: query, description: Only those with a lower `sequence`., schema: {type: integer, minimum: 1}}
      - {name: contains, in: query, description: "Only those whose JSON has this text in it, in any case of its ASCII letters.", schema: {type: string}}
      - $ref: "#/components/parameters/Limit"
    get:
      summary: The alert log, newest first. One answer has about 16 MiB at most, and searches up to 256 MiB.
      responses:
        "200":
          description: The alerts.
          content:
            application/json:
              schema:
                type: object
                required: [first, latest, alerts]
                properties:
                  latest: {type: integer, description: The highest `sequence` so far. A crash sets it back to the last checkpoint's.}
                  first: {type: integer, description: The lowest that the log still has.}
                  next_before: {type: integer, description: "The `before` with which the search goes on, unless it is over."}
                  alerts:
                    type: array
                    items:
                      type: object
                      required: [sequence, logged_at, times, alert]
                      properties:
                        sequence: {type: integer}
                        logged_at: {$ref: "#/components/schemas/Time"}
                        times:
                          type: array
                          description: The time of each event of the alert, step by step.
                          items: {$ref: "#/components/schemas/Time"}
                        alert:
                          type: object
                          description: As sinks get it. Beyond 256 KiB it has `truncated` in place of `events`.
                          required: [id, incident, rule, version, kind, severity, time, key, message, fields]
                          properties:
                            kind: {type: string, enum: [match, timeout, resolved, retracted]}
                            late: {type: boolean, description: "Only an alert that a late event has brought about has it, and it is then true."}
                            retracts: {type: string, description: The id of the alert that a `retracted` one takes back.}
                            reason:
                              type: string
                              enum: [condition, no_data, disabled, deleted, changed]
                              description: Why the incident was resolved. Only an alert of the kind `resolved` has it.
                            events:
                              type: object
                              description: By step. A `resolved` alert has the event that resolved it, if one did, and a `retracted` one the late event.
                              additionalProperties: {type: array, items: {type: object}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sinks:
    get:
      summary: The sinks, those that have left the config with alerts undelivered, and the extent of the alert log.
      responses:
        "200":
          description: The sinks.
          content:
            application/json:
              schema:
                type: object
                required: [log, sinks, removed]
                properties:
                  log:
                    type: object
                    description: Its sequences. It is empty if `first` is past `latest`.
                    required: [first, latest]
                    properties: {first: {type: integer}, latest: {type: integer}}
                  sinks: {type: array, items: {$ref: "#/components/schemas/Sink"}}
                  removed:
                    type: array
                    items:
                      type: object
                      required: [name, undelivered, parked, first, removed_at, kept_until]
                      properties:
                        name: {type: string}
                        undelivered: {type: integer}
                        parked: {type: integer}
                        first: {type: integer, nullable: true, description: "The sequence of the first that waits, if the log has it."}
                        removed_at: {$ref: "#/components/schemas/Time"}
                        kept_until: {$ref: "#/components/schemas/Time"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sinks/{sink}/parked:
    parameters:
      - $ref: "#/components/parameters/Sink"
      - {name: after, in: query, description: Only those with a higher `sequence`., schema: {type: integer, minimum: 0}}
      - $ref: "#/components/parameters/Limit"
    get:
      summary: The alerts that the sink's receiver has refused, oldest first, within about 2 MiB.
      responses:
        "200":
          description: The alerts.
          content:
            application/json:
              schema:
                type: object
                required: [total, parked]
                properties:
                  total: {type: integer}
                  parked:
                    type: array
                    items:
                      type: object
                      required: [sequence, logged_at, rule, refusal, body]
                      properties:
                        sequence: {type: integer}
                        logged_at: {$ref: "#/components/schemas/Time"}
                        rule: {type: string}
                        refusal: {type: string, description: Such as `HTTP status 422`.}
                        body: {type: string, description: "The alert's JSON, before any template. Beyond 256 KiB it is truncated."}
        default: {$ref: "#/components/responses/Error"}
  /v1/sinks/{sink}/skip:
    parameters:
      - $ref: "#/components/parameters/Sink"
    post:
      summary: Gives up the alerts that wait, or those that are parked. A removed sink is forgotten once it has neither.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, properties: {parked: {type: boolean, default: false}}}
      responses:
        "200":
          description: How many were given up.
          content:
            application/json:
              schema: {type: object, required: [skipped], properties: {skipped: {type: integer}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sinks/{sink}/resend:
    parameters:
      - $ref: "#/components/parameters/Sink"
    post:
      summary: Sends the parked alerts again, or all of the log's alerts for this sink from some point on.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              minProperties: 1
              maxProperties: 1
              properties:
                parked: {type: boolean, enum: [true]}
                from: {type: integer, minimum: 1, description: A sequence.}
                since: {type: string, description: The time of day from which they were logged.}
      responses:
        "200":
          description: The sending has begun.
          content:
            application/json:
              schema:
                type: object
                required: [status]
                properties:
                  status: {type: string, enum: [accepted]}
                  parked: {type: integer, description: How many are sent again.}
                  from: {type: integer, description: The sequence at which it starts.}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    Rule: {name: rule, in: path, required: true, schema: {type: string}}
    Sink: {name: sink, in: path, required: true, schema: {type: string}}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
  responses:
    Text:
      description: Text.
      content: {text/plain: {schema: {type: string}}}
    Error:
      description: >-
        400 a bad request, 401 no token or a wrong one, 403 a request from another site, 404, 405, 409 not in this state, 413 a body over
        16 MiB, or 503 the job is starting, stopping or held up.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {type: string}
    Reply:
      description: 200 `accepted`; 422 `rejected`; 202 `pending`, when it is taken but no checkpoint held it within 30 s.
      content:
        application/json:
          schema:
            type: object
            required: [status]
            properties:
              status: {type: string, enum: [accepted, rejected, pending]}
              at: {$ref: "#/components/schemas/Time"}
              warnings: {type: string}
              error: {type: string}
              origin: {type: string}
              op: {description: The message's.}
              id: {description: The message's.}
  schemas:
    Time: {type: string, format: date-time, nullable: true}
    Sink:
      type: object
      required: [name, up, delivered, undelivered, undelivered_bytes, waiting_since, parked, failures, dropped]
      properties:
        name: {type: string}
        up: {type: boolean}
        delivered: {type: integer}
        undelivered: {type: integer}
        undelivered_bytes: {type: integer}
        waiting_since: {$ref: "#/components/schemas/Time"}
        parked: {type: integer, description: Alerts that were refused and are kept.}
        failures: {type: integer}
        dropped: {type: integer, description: Alerts that it has given up on.}
    UnseenField:
      type: object
      description: A field that a rule reads, and in which no event of the rule's streams has had a value.
      required: [field, nearest]
      properties:
        field: {type: string}
        nearest: {type: string, nullable: true, description: The nearest name that the events do have.}
        rules: {type: array, items: {type: string}, description: Only in the status.}
    Rule:
      type: object
      required: [name, version, severity, enabled, finishing, unseen_fields, events, keys, partial_matches, alerts, unplaced, cost_seconds]
      properties:
        name: {type: string}
        version: {type: string}
        severity: {type: string}
        enabled: {type: boolean}
        finishing: {type: array, items: {type: string}, description: Older versions that still finish their matches.}
        unseen_fields: {type: array, items: {$ref: "#/components/schemas/UnseenField"}}
        events: {type: integer, description: Those that some step may have a use for.}
        keys: {type: integer}
        partial_matches: {type: integer}
        alerts: {type: integer}
        unplaced: {type: integer, description: Late events that it could not use.}
        cost_seconds: {type: number, description: "Time spent in matching it, estimated from a sample."}
    Progress:
      type: object
      required: [matched_until, behind_seconds, delay_seconds, held_by]
      properties:
        matched_until: {$ref: "#/components/schemas/Time"}
        behind_seconds: {type: number, nullable: true}
        delay_seconds: {type: number, description: "How far behind it is meant to be: the longest `lateness` plus `idle`."}
        held_by:
          description: Of the partitions that are waited for, the one with the earliest watermark.
          nullable: true
          allOf: [{$ref: "#/components/schemas/Partition"}]
    Automaton:
      type: object
      nullable: true
      description: Null for a rule with `when` and no pattern.
      required: [steps, states, ways, state_count]
      properties:
        steps:
          type: array
          description: In the pattern's order.
          items:
            type: object
            required: [name, link, negated, quantifier, where]
            properties:
              name: {type: string}
              link: {type: string, description: "As written, such as `then any`. Empty for the first."}
              negated: {type: boolean}
              quantifier: {type: string, description: "As written, or empty."}
              where: {type: string, description: "As written, or empty."}
        state_count: {type: integer}
        states:
          type: array
          description: The first 200. State 0 is the start.
          items:
            type: object
            required: [id, step, completes, guards]
            properties:
              id: {type: integer}
              step: {type: string, nullable: true, description: The one that took the last event.}
              completes: {type: boolean}
              guards: {type: array, items: {type: string}}
        ways:
          type: array
          items:
            type: object
            required: [from, to, step, kind]
            properties:
              from: {type: integer}
              to: {type: integer, nullable: true, description: Null where the match completes with no event taken.}
              step: {type: string}
              kind: {type: string, enum: [next, then, then any, silence, one more]}
    Edge:
      type: object
      required: [from, to, kind, feedback]
      properties:
        from: {type: integer}
        to: {type: integer}
        kind: {type: string, enum: [forward, keyed, control]}
        feedback: {type: boolean}
    Plan:
      type: object
      required: [stream_graph, job_graph]
      properties:
        tables:
          type: array
          description: In a cluster, once it has stored a checkpoint.
          items:
            type: object
            required: [name, bytes, placement, look_up, why]
            properties:
              name: {type: string}
              bytes: {type: integer, nullable: true}
              placement: {type: string, enum: [broadcast, partitioned]}
              look_up: {type: string}
              why: {type: string}
        stream_graph:
          type: object
          required: [nodes, edges]
          properties:
            nodes:
              type: array
              items:
                type: object
                required: [id, name, parallelism, attributes]
                properties:
                  id: {type: integer}
                  name: {type: string}
                  parallelism: {type: integer}
                  attributes: {type: array, items: {type: string}}
            edges: {type: array, items: {$ref: "#/components/schemas/Edge"}}
        job_graph:
          type: object
          required: [chains, edges]
          properties:
            chains:
              type: array
              items:
                type: object
                required: [id, nodes, parallelism]
                properties:
                  id: {type: integer}
                  nodes: {type: array, items: {type: integer}}
                  starts_late: {type: boolean}
                  parallelism: {type: integer}
            edges: {type: array, items: {$ref: "#/components/schemas/Edge"}}
    Partition:
      type: object
      required: [name, source, topic, partition, lag, watermark, ended, events, late, rejected]
      properties:
        name: {type: string, description: "For people: `TOPIC[PARTITION]`, a file's path, or `standard input`."}
        source: {type: string}
        topic: {type: string, description: Or a file's path.}
        partition: {type: integer, description: -1 for a topic that cannot be read yet.}
        lag: {type: integer, nullable: true, description: Records still to read.}
        watermark: {$ref: "#/components/schemas/Time"}
        ended: {type: boolean, description: It is read to its end for good. Its watermark is then null.}
        events: {type: integer}
        late: {type: integer}
        rejected: {type: integer}
    Status:
      type: object
      required: [version, now, started_at, ready, healthy, problems, unseen_fields, time, totals, sources, partitions, operators, sinks, checkpoint]
      properties:
        version: {type: string}
        now: {$ref: "#/components/schemas/Time"}
        started_at: {$ref: "#/components/schemas/Time"}
        cluster:
          type: object
          description: Only in a cluster, where counts start again with each layout.
          required: [name, nodes]
          properties:
            name: {type: string}
            nodes:
              type: array
              description: Those that run the job. Empty if this node is not one of them.
              items:
                type: object
                required: [address, slots, leads]
                properties:
                  address: {type: string}
                  slots: {type: integer}
                  leads: {type: boolean}
        ready: {type: boolean}
        healthy: {type: boolean, description: There are no problems.}
        problems: {type: array, items: {type: string}, description: A sentence for each.}
        unseen_fields: {type: array, items: {$ref: "#/components/schemas/UnseenField"}, description: They are no problems.}
        time:
          description: For the rule that is furthest behind.
          allOf:
            - $ref: "#/components/schemas/Progress"
            - type: object
              required: [rules_held]
              properties:
                rules_held: {type: array, items: {type: string}, description: The rules that wait for `held_by`.}
        totals:
          type: object
          required: [rules, events, alerts, late, rejected, partial_matches, shed_matches]
          additionalProperties: {type: integer}
        sources:
          type: array
          items:
            type: object
            required: [name, events, late, lateness_needed_seconds, disorder, outage_since]
            properties:
              name: {type: string}
              events: {type: integer}
              late: {type: integer}
              lateness_needed_seconds:
                type: number
                nullable: true
                description: A `lateness` that would have taken 99.9% of its events. Null if it is over a day.
              disorder:
                type: array
                description: The events that were out of order, by the `lateness` that each needed. Empty buckets are left out.
                items:
                  type: object
                  required: [up_to_seconds, events]
                  properties:
                    up_to_seconds: {type: number, nullable: true, description: Null for over a day.}
                    events: {type: integer}
              outage_since: {$ref: "#/components/schemas/Time"}
        partitions: {type: array, items: {$ref: "#/components/schemas/Partition"}}
        operators:
          type: array
          items:
            type: object
            required: [id, name, records_in, records_out, blocked_seconds, blocked_tasks]
            properties:
              id: {type: integer, description: Its node's in the plan.}
              name: {type: string}
              records_in: {type: integer}
              records_out: {type: integer}
              blocked_seconds: {type: number, description: "Time spent waiting for the next operator, over all its tasks."}
              blocked_tasks: {type: integer, description: Those that wait for it now.}
        sinks:
          type: array
          items: {$ref: "#/components/schemas/Sink"}
        checkpoint:
          type: object
          nullable: true
          required: [stored, failures, stored_at, duration_seconds, bytes]
          properties:
            stored: {type: integer}
            failures: {type: integer}
            stored_at: {$ref: "#/components/schemas/Time"}
            duration_seconds: {type: number}
            bytes: {type: integer}

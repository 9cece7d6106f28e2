// The API's answers, as docs/openapi.yaml has them. Only the type checker reads this file.

/**
 * @typedef {string | null} Time
 * @typedef {{name: string, source: string, topic: string, partition: number, lag: number | null, watermark: Time,
 *   ended: boolean, events: number, late: number, rejected: number}} Partition
 * @typedef {{id: number, name: string, records_in: number, records_out: number, blocked_seconds: number}} Operator
 * @typedef {{name: string, up: boolean, delivered: number, undelivered: number, undelivered_bytes: number,
 *   waiting_since: Time, parked: number, failures: number, dropped: number}} Sink
 * @typedef {{stored: number, failures: number, stored_at: Time, duration_seconds: number, bytes: number}} Checkpoint
 * @typedef {{name: string, nodes: {address: string, slots: number, leads: boolean}[]}} Cluster
 * @typedef {{field: string, nearest: string | null, rules?: string[]}} UnseenField
 * @typedef {{matched_until: Time, behind_seconds: number | null, delay_seconds: number, held_by: Partition | null}} Progress
 * @typedef {{version: string, now: string, started_at: string, ready: boolean, healthy: boolean, problems: string[],
 *   time: Progress & {rules_held: string[]}, totals: Record<string, number>, partitions: Partition[], operators: Operator[], sinks: Sink[],
 *   unseen_fields: UnseenField[], checkpoint: Checkpoint | null, cluster?: Cluster}} Status
 *
 * @typedef {{name: string, link: string, negated: boolean, quantifier: string, where: string}} Step
 * @typedef {{id: number, step: string | null, completes: boolean, guards: string[]}} State
 * @typedef {{from: number, to: number | null, step: string, kind: string}} Way
 * @typedef {{steps: Step[], states: State[], ways: Way[], state_count: number}} Automaton
 * @typedef {{name: string, events: number, partial_matches: number}} StepCounts
 * @typedef {{name: string, version: string, severity: string, enabled: boolean, finishing: string[], events: number,
 *   keys: number, partial_matches: number, alerts: number, unplaced: number, cost_seconds: number,
 *   unseen_fields: UnseenField[]}} Rule
 * @typedef {Rule & {source: string, quiet: boolean, key: string[], automaton: Automaton | null,
 *   steps: StepCounts[] | null, time: Progress & {waits_for: string[]}}} RuleDetails
 * @typedef {{op: string, at: Time, origin: string, version?: string, source?: string}} Change
 * @typedef {{errors: number, warnings: number, diagnostics: string,
 *   rules: {name: string, version: string, automaton: Automaton | null}[]}} Check
 * @typedef {{name: string, kind: string, value?: unknown, key?: string}} Param
 *
 * @typedef {{step: string, time: Time, event: unknown}} Taken
 * @typedef {{version: string, started_at: Time, expires_at: Time, waiting_for: string[], length: number,
 *   events: Taken[]}} PartialMatch
 * @typedef {{total: number, queued: number, window_events: number, incident_open: boolean,
 *   matches: PartialMatch[]}} KeyState
 * @typedef {{id: string, rule: string, version: string, kind: string, severity: string, time: Time, message: string,
 *   key: Record<string, string>, fields: Record<string, unknown>, events?: Record<string, unknown[]>,
 *   reason?: string, suppressed?: number, late?: boolean, retracts?: string, truncated?: boolean}} Alert
 * @typedef {{sequence: number, times: Time[], alert: Alert}} Recent
 * @typedef {{incident: string, rule: string, severity: string, opened_at: Time, key: Record<string, string>,
 *   message: string}} Incident
 *
 * @typedef {{id: number, name: string, parallelism: number, attributes: string[]}} PlanNode
 * @typedef {{from: number, to: number, kind: string, feedback: boolean}} Edge
 * @typedef {{stream_graph: {nodes: PlanNode[], edges: Edge[]}, job_graph: {chains: {nodes: number[]}[]}}} Plan
 */

export {};

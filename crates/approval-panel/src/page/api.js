// The server's API. Every string from it already has its invisible characters escaped.

/**
 * @typedef {'reviewing' | 'waiting' | 'unfinished' | 'observed' | 'allowed-once' | 'rejected' | 'cancelled' | 'unavailable'} Status
 * @typedef {'policy' | 'rule' | 'screen' | 'precedent' | 'judge' | 'human' | 'approver' | 'host' | 'nobody'} Decider
 * @typedef {'allow' | 'deny' | 'failed'} Opinion
 * @typedef {{ input: number, output: number, cached: number }} Tokens
 *
 * @typedef {object} Row
 * @property {number} log
 * @property {number} seq
 * @property {number} time
 * @property {Status} status
 * @property {Decider | null} by
 * @property {Opinion | null} opinion
 * @property {string | null} agent
 * @property {string | null} workspace
 * @property {string} action
 * @property {string} badge
 * @property {string} rationale
 *
 * @typedef {{ value: string, origin: 'own-switch' | 'delegation' | 'seed' | 'default' }} Setting
 *
 * @typedef {object} Session
 * @property {string} id
 * @property {string | null} agent
 * @property {string | null} workspace
 * @property {string | null} parent
 * @property {number} lastActive
 * @property {boolean} live
 * @property {Setting | null} policy null if the log is damaged
 * @property {Setting | null} auto
 * @property {Setting | null} sandbox
 *
 * @typedef {object} Review
 * @property {{ risk_level: string, user_authorization: string, outcome: string, rationale: string, precedent?: boolean }} [verdict]
 * @property {string} [overruled]
 * @property {{ kind: string, message: string }} [failure]
 * @property {string} model
 * @property {number} durationMs
 * @property {Tokens} tokens
 * @property {{ tool: string, path: string, summary: string }[]} [lookups]
 *
 * @typedef {{ path: string | null, lines: { kind: 'header' | 'context' | 'added' | 'removed', text: string }[] }} FileDiff
 *
 * @typedef {object} Action
 * @property {string} tool
 * @property {string} summary
 * @property {FileDiff[]} diffs
 * @property {string | null} arguments
 * @property {null | 'unknown' | { known: string } | { 'one-of': string[] }} directory
 * @property {boolean} leavesSandbox
 * @property {boolean} runsInBackground
 * @property {string | null} requestReason
 *
 * @typedef {{ id: string, session: string, agent: string | null, workspace: string | null, time: number }} RequestOrigin
 * @typedef {RequestOrigin & { nonce: string, remarks: string[], action: Action }} InboxCard
 * @typedef {RequestOrigin & { log: number, seq: number, isAtHostPrompt: boolean }} WaitingRequest
 * @typedef {{ id: string, nonce: string, outcome: 'allowed-once' | 'rejected', feedback: string }} Submission
 *
 * @typedef {object} Request
 * @property {number} time
 * @property {number | null} decidedAt
 * @property {Status} outcome
 * @property {Decider | null} by
 * @property {string | null} badge
 * @property {string} rationale
 * @property {string | null} decidedBecause
 * @property {string | null} rule
 * @property {{ id: string, kind: 'allow_once' | 'allow_always' | 'reject_once' | 'reject_always' } | null} option
 * @property {{ via: 'editor' | 'terminal' | 'panel' | 'command' | 'server', name?: string } | null} responder
 * @property {string | null} feedback
 * @property {string | null} precedent
 * @property {{ seq: number, time: number, summary: string } | null} precedentReview
 * @property {{ user?: string, machine?: string, release?: string, settings?: string } | null} context
 * @property {string | null} hostMode
 * @property {Review | null} review
 * @property {{ reason: string, shadow?: { outcome: Status, by: Decider } }[]} referrals
 *
 * @typedef {{ request: Request, action: Action, row: Row, session: Session }} Detail
 *
 * @typedef {object} Statistics
 * @property {number} seen
 * @property {number} allowed
 * @property {number} stopped
 * @property {number} judgeFailures
 * @property {number} inProgress
 * @property {number} allowedByPerson
 * @property {number} promptsSaved
 * @property {number} heldByShadow
 * @property {Record<Decider | 'unrecorded', number>} by
 * @property {{ agreed: number, personAllowed: number, personRejected: number }} agreement
 * @property {number} reviews
 * @property {{ median: number, p95: number } | null} reviewMs
 * @property {Tokens} tokens
 *
 * @typedef {{ stepMs: number, bars: { start: number, allowed: number, stopped: number, other: number }[] }} Chart
 *
 * @typedef {object} Suggestion
 * @property {string} key
 * @property {string} action
 * @property {string} rationale
 * @property {string | null} workspace
 * @property {number} times
 * @property {boolean} personAllowed
 * @property {{ list: 'allow' | 'ask', rule: string, project: string } | null} offer
 * @property {boolean} added
 *
 * @typedef {'default' | 'user' | 'host' | 'managed' | { project: string }} Layer
 * @typedef {{ list: 'allow' | 'ask' | 'deny', rule: string, layer: Layer }} LayerRule
 *
 * @typedef {object} Settings
 * @property {string} path
 * @property {boolean} fileExists
 * @property {string | null} error
 * @property {boolean} auto
 * @property {boolean} shadow
 * @property {string} judge
 * @property {string} screen
 * @property {string} policy
 * @property {LayerRule[]} rules
 * @property {{ key: string, value: unknown, layer: Layer }[]} values
 *
 * @typedef {object} View
 * @property {string} version
 * @property {Settings | null} settings null on a team's panel, like `suggestions`
 * @property {WaitingRequest[]} waiting
 * @property {number} dismissedCount
 * @property {string[]} problems
 * @property {number} problemCount
 * @property {number} unloadedCount
 * @property {number | null} clearedAt
 * @property {Statistics} statistics
 * @property {Chart | null} chart
 * @property {{ rows: Row[], newer: number, matching: number }} page
 * @property {string[]} agents
 * @property {string[]} users
 * @property {string[]} machines
 * @property {Session | null} scope
 * @property {Session[]} sessions
 * @property {{ disagreements: Suggestion[], habits: Suggestion[] } | null} suggestions
 *
 * @typedef {{ auto: boolean } | { shadow: boolean } | { addRule: { key: string, rule: string } }
 *   | { removeRule: { list: string, rule: string, project: string | null } }} SettingsChange
 */

// A cookie would be sent to every other port of this host, so the token stays in the URL.
const token = new URLSearchParams(location.search).get('token') ?? '';

/** For a request that does not wait for the logs to be read. */
const SHORT_TIMEOUT_MS = 4000;
const LONG_TIMEOUT_MS = 30_000;

/** The panel itself refused the request, so it had no effect. */
export class RefusalError extends Error {}

/**
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {number} timeoutMs
 * @param {RequestInit} [init]
 */
async function callApi(path, query, timeoutMs, init) {
  const parameters = new URLSearchParams(Object.entries({ ...query, token }).filter(([, value]) => value !== ''));
  const response = await fetch(`api/${path}?${parameters}`, { ...init, signal: AbortSignal.timeout(timeoutMs) });
  // A 5xx status comes from a reverse proxy, which cannot tell whether the panel acted.
  if (response.status >= 500) throw new Error(`HTTP ${response.status}`);
  if (!response.ok) throw new RefusalError(await response.text());
  return response.status === 204 ? null : response.json();
}

/**
 * @param {Record<string, string>} query
 * @returns {Promise<View | null>} null if the view is still at `query.version`
 */
export const fetchView = (query) =>
  callApi('view', { ...query, zone: Intl.DateTimeFormat().resolvedOptions().timeZone ?? '' }, LONG_TIMEOUT_MS);

/**
 * @param {string} version
 * @returns {Promise<{ version: string, cards: InboxCard[] } | null>} null if the inbox is still at `version`
 */
export const fetchInbox = (version) => callApi('inbox', { version }, SHORT_TIMEOUT_MS);

/**
 * @param {{ log: number, seq: number }} position
 * @returns {Promise<Detail>}
 */
export const fetchDetail = ({ log, seq }) => callApi('request', { log: `${log}`, seq: `${seq}` }, LONG_TIMEOUT_MS);

/**
 * @param {'answer' | 'settings' | 'clear' | 'restore' | 'dismiss'} path
 * @param {Submission | SettingsChange | { key?: string }} [body]
 * @returns {Promise<null>}
 */
export const postJson = (path, body = {}) =>
  callApi(path, {}, SHORT_TIMEOUT_MS, { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) });

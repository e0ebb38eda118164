/**
 * The parts of dsh that the plugin uses. A member that only some releases have is optional.
 * @typedef {{ type: string, data: any }} Event
 * @typedef {{ provider?: string, model?: string }} Route
 *
 * @typedef {object} Session
 * @property {string} id
 * @property {object} header
 * @property {() => { config: Route } | undefined} requestHeader
 * @property {readonly Event[]} [events] Before 0.1.2.
 * @property {() => readonly Event[]} [snapshotEvents] From 0.1.2; deprecated in 0.4.
 * @property {() => Promise<readonly Event[]>} [readEvents] In 0.4.
 *
 * @typedef {{ source?: { kind: string } }} Message
 * @typedef {{ session: Session, inbox?: { nextStep: readonly Message[], nextTurn: readonly Message[] } }} Agent
 * @typedef {{ agent: Agent, toolName: string, callId?: string, reason?: string, signal?: AbortSignal }} Request
 * @typedef {(request: Request, next: () => Promise<string>) => Promise<string>} Listener
 *
 * @typedef {object} Context
 * @property {(name: string, listener: Listener, options: object) => void} on
 * @property {(service: string) => any} get
 * @property {(services: string[], callback: (scope: Context) => void) => void} inject
 * @property {(start: () => () => void) => void} effect
 *
 * @typedef {{ command: string, args: string[] }} Program
 *
 * @typedef {object} Status
 * @property {Set<Request>} reviewing The requests whose review has begun.
 * @property {string | null} failure Why the last request got no answer.
 */

export {};

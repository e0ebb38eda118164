// Writes logs with a dsh release whose format is 3, and prints a JSON array that says how it loads each.
//   node formats.mjs write ROOT TURN_COUNT    a forked session in formats 1 to 3, and in zstd
//   node formats.mjs migrate ROOT ID          format 3 of a session that exists
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Context } from '@deepseek-ai/cordis'
import SessionStore from '@deepseek-ai/dsh-session'
import { createSessionFormatCatalog } from '@deepseek-ai/dsh-session-format'
import * as v1 from '@deepseek-ai/dsh-session-format-v0-to-v1'
import * as v2 from '@deepseek-ai/dsh-session-format-v1-to-v2'
import JsonlPersistence from '@deepseek-ai/dsh-session-persistence-jsonl'

/** @typedef {{ type: string, seq: number, time: number, data: any, surfaceOp?: string }} Event */
/** @typedef {{ root: string, id: string, events: number, seedLength: number, policy: string | null, seconds: number }} Report */

/** @param {string} root @param {'none' | 'zstd'} compression */
async function createContext(root, compression) {
  const context = new Context()
  await context.plugin(SessionStore)
  await context.plugin(JsonlPersistence, { root, compression })
  return context
}

/** @param {string} root @param {string} id @param {'read' | 'write'} access @returns {Promise<Report>} */
async function loadSession(root, id, access = 'read') {
  const isCompressed = readdirSync(root, { recursive: true }).some(name => String(name).endsWith('.zstd'))
  const context = await createContext(root, isCompressed ? 'zstd' : 'none')
  const start = performance.now()
  const handle = await context.sessionPersistence.open(id, access)
  const { events } = await handle.read()
  const policy = events.findLast((/** @type {Event} */ event) => event.type === 'approval/policy')?.data.policy ?? null
  const seconds = (performance.now() - start) / 1000
  await handle.close()
  return { root, id, events: events.length, seedLength: handle.inheritedEventCount, policy, seconds }
}

/** Finished turns of 9 events each, under `never` from the second on. @param {number} turnCount @returns {Event[]} */
function buildEvents(turnCount) {
  /** @type {Event[]} */
  const events = []
  /** @param {string} type @param {unknown} data @param {object} [extra] */
  const append = (type, data, extra) => events.push({ type, seq: events.length, time: 1, data, ...extra })
  const content = [{ type: 'text', text: 'Run the tests and fix what fails. '.repeat(20) }]
  for (let turn = 1; turn <= turnCount; turn += 1) {
    const step = { turn, step: 1 }
    const source = { kind: 'model', provider: 'example', model: 'example' }
    append('approval/policy', { policy: turn === 1 ? 'ask' : 'never' })
    append('turn/start', { turn })
    append('step/start', step)
    append('user/message', { id: `u${turn}`, role: 'user', content, source: { kind: 'user' } }, { surfaceOp: 'append' })
    append('assistant/message', { ...step, message: { id: `a${turn}`, role: 'assistant', content, source } }, { surfaceOp: 'append' })
    append('approval/asked', { id: `r${turn}`, toolName: 'bash' })
    append('approval/decided', { id: `r${turn}`, outcome: 'rejected' })
    append('step/end', step)
    append('turn/end', { turn, reason: { kind: 'completed' } })
  }
  return events
}

/** @param {string} root @param {{ version: number, id: string }} header @param {object[]} rows */
function writeRows(root, header, rows) {
  const directory = join(root, '--project--', header.id)
  mkdirSync(directory, { recursive: true })
  const text = [header, ...rows].map(row => `${JSON.stringify(row)}\n`).join('')
  writeFileSync(join(directory, `session.v${header.version}.jsonl`), text)
}

/** Converts a log of format 1 with dsh's own migration and encoder. @param {object} header @param {Event[]} rows */
function migrateToFormat2(header, rows) {
  /** @type {<T>(value: T) => T} */
  const identity = value => value
  const catalog = createSessionFormatCatalog({
    currentVersion: 2,
    codecs: [v1.releasedV0SessionFormatCodec, v1.releasedV1SessionFormatCodec, v2.releasedV2SessionFormatCodec],
    currentEncoder: v2.releasedV2SessionFormatCodec,
    migrations: [v1.sessionFormatV0ToV1, v2.sessionFormatV1ToV2],
    restoreCurrent: identity,
    restoreTransformedCurrent: identity,
    restoreCurrentHeader: identity,
  })
  const restore = catalog.createRestore(header, { recovery: 'strict', validation: 'transformed' })
  for (const row of rows) restore.decodeRow(row)
  const artifact = restore.finish()
  const encoded = artifact.events.map((/** @type {Event} */ event) => catalog.encodeCurrentEvent(event))
  return /** @type {const} */ ([catalog.encodeCurrentHeader(artifact.header, artifact.inheritedEventCount), encoded])
}

/** Writes a fork of the first `turnCount - 1` turns, in formats 1 to 3. @param {string} root @param {number} turnCount */
async function writeGenerations(root, turnCount) {
  const rows = buildEvents(turnCount)
  const seed = { parentSession: 'parent', seedLength: rows.length - 9 }
  const header = { type: 'session', version: 1, id: 'fork', createdAt: 1, cwd: '/project', delegationDepth: 0, ...seed }
  const migrated = migrateToFormat2(header, rows)
  writeRows(join(root, 'v1'), header, rows)
  writeRows(join(root, 'v2'), ...migrated)
  // Opening a session for writing publishes format 3 beside the older file.
  writeRows(join(root, 'v3'), header, rows)
  await loadSession(join(root, 'v3'), 'fork', 'write')
  // dsh's migrations add events, so each older file is reported as it is stored.
  const current = await loadSession(join(root, 'v3'), 'fork')
  const marker = migrated[1].findLast((/** @type {Event} */ event) => event.data.inherited === true)
  return [
    { ...(await loadSession(join(root, 'v1'), 'fork')), events: rows.length, seedLength: seed.seedLength },
    { ...(await loadSession(join(root, 'v2'), 'fork')), events: migrated[1].length, seedLength: marker.seq },
    current,
  ]
}

/** Copies the session `fork` under `source` into a compressed store. @param {string} source @param {string} root */
async function writeCompressedCopy(source, root) {
  const original = await (await createContext(source, 'none')).sessionPersistence.open('fork', 'read')
  const { sessionPersistence } = await createContext(root, 'zstd')
  const copy = await sessionPersistence.create(original.header, { inheritedEventCount: original.inheritedEventCount })
  await copy.append((await original.read()).events)
  await copy.flush()
  await Promise.all([copy.close(), original.close()])
  return loadSession(root, 'fork')
}

const [command, root, argument] = process.argv.slice(2)
if (command === 'migrate') {
  await loadSession(root, argument, 'write')
  console.log(JSON.stringify([await loadSession(root, argument)]))
} else {
  const reports = await writeGenerations(root, Number(argument))
  reports.push(await writeCompressedCopy(join(root, 'v3'), join(root, 'zstd')))
  console.log(JSON.stringify(reports))
}

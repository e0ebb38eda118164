// Formats numbers, times and the logs' vocabulary.

/** @import { Decider, Setting, Status } from './api.js' */

const NUMBER_FORMAT = new Intl.NumberFormat();
const COMPACT_FORMAT = new Intl.NumberFormat(undefined, { notation: 'compact', maximumFractionDigits: 1 });

/** @param {Intl.DateTimeFormatOptions} options */
function createTimeFormatter(options) {
  const format = new Intl.DateTimeFormat(undefined, { hourCycle: 'h23', ...options });
  // A log may hold any number, and `format` throws on one that is no date.
  return (/** @type {number} */ time) => (Number.isNaN(new Date(time).getTime()) ? '?' : format.format(time));
}

export const formatTime = createTimeFormatter({ timeStyle: 'medium' });
export const formatDay = createTimeFormatter({ month: 'short', day: 'numeric' });
export const formatDateTime = createTimeFormatter({ month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit' });
export const formatDate = createTimeFormatter({ dateStyle: 'medium' });

/** @param {number} count */
export const formatNumber = (count) => NUMBER_FORMAT.format(count);

/** @param {number} count */
export const formatCompact = (count) => COMPACT_FORMAT.format(count);

/** @type {(count: number, noun: string) => string} */
export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;

/** @type {(count: number, total: number) => string} */
export const formatPercent = (count, total) => `${total ? Math.floor((100 * count) / total) : 0}%`;

/** @param {number} ms */
export function formatDuration(ms) {
  if (ms < 1000) return `${formatNumber(ms)}\u00a0ms`;
  return ms < 120_000 ? `${COMPACT_FORMAT.format(ms / 1000)}\u00a0s` : `${formatNumber(Math.round(ms / 60_000))}\u00a0min`;
}

/** @param {string | null} path */
export const getBaseName = (path) => path?.split(/[/\\]/).findLast(Boolean) ?? path ?? '';

const isTeamPanel = () => document.body.classList.contains('team');

/** @type {Record<Decider, string>} */
export const DECIDERS = {
  policy: 'the policy',
  rule: 'a rule',
  screen: 'the screen',
  precedent: 'a precedent',
  judge: 'the judge',
  approver: 'the approver',
  get human() {
    return isTeamPanel() ? 'a person' : 'you';
  },
  host: 'the host',
  nobody: 'nobody',
};

/**
 * A request's state, in two parts that read as one phrase.
 * @param {Status} status
 * @param {Decider | null} by
 * @returns {{ label: string, qualifier: string, tone: string }}
 */
export function describeStatus(status, by) {
  const qualifier = by ? `by ${by === 'human' ? DECIDERS.human : by}` : '';
  switch (status) {
    case 'reviewing':
      return { label: 'Reviewing', qualifier: 'with judge', tone: 'busy open' };
    case 'waiting':
      return { label: 'Waiting', qualifier: 'for you', tone: 'ask open' };
    case 'unfinished':
      return { label: 'Unfinished', qualifier: 'no decision', tone: 'plain open' };
    case 'observed':
      return { label: 'Observed', qualifier: 'host decides', tone: 'plain open' };
    case 'allowed-once':
      return { label: 'Allowed', qualifier, tone: by === 'human' || by === 'approver' ? 'ask' : 'good' };
    case 'rejected':
      return { label: 'Rejected', qualifier, tone: 'bad' };
    case 'cancelled':
      return { label: 'Cancelled', qualifier, tone: 'plain' };
    case 'unavailable':
      return { label: 'Stopped', qualifier: by === 'host' ? 'host asks you' : 'no answer', tone: 'ask' };
  }
}

const ORIGINS = {
  'own-switch': 'own switch',
  delegation: 'inherited by delegation',
  seed: 'inherited by fork',
  default: 'default',
};

/** @param {Setting | null} setting */
export const formatSetting = (setting) => (setting ? `${setting.value} (${ORIGINS[setting.origin]})` : 'unknown (the log is damaged)');

// Polls the server, and wires the controls.

import { RefusalError, fetchInbox, fetchView, postJson } from './api.js';
import { getControl, getElement, onSingleClick, replaceContent } from './dom.js';
import { NO_FILTERS, getFilters, renderFilters, searchInput, setFilters } from './filters.js';
import { formatDateTime, formatNumber } from './format.js';
import { focusFirstCard, setInboxCards, setLoggedRequests } from './inbox.js';
import { closeFocusedRow, moveFocus, renderRows } from './list.js';
import { renderRules } from './rules.js';
import { renderScope, renderSessions } from './sessions.js';
import { renderStatistics } from './statistics.js';
import { renderStatus, setError } from './status.js';
import { renderSuggestions } from './suggestions.js';

/** @import { View } from './api.js' */
/** @import { Filters } from './filters.js' */

const VIEW_POLL_INTERVAL_MS = 700;
const INBOX_POLL_INTERVAL_MS = 300;
const TYPING_DEBOUNCE_MS = 120;

/** @type {View | null} */
let view = null;
/** The query that `view` answers. */
let viewQuery = '';
/** The last row of each newer page. A page starts after a row, so that new rows do not shift it. */
let pageCursors = /** @type {string[]} */ ([]);
let refreshCount = 0;
let refreshTimer = 0;

/** @param {Error} error */
function describeConnectionError(error) {
  if (error instanceof RefusalError) return error.message;
  const cause = error.name === 'TimeoutError' ? 'The panel does not respond.' : 'The panel has stopped.';
  return `${cause} Nothing that you click here takes effect. Resume or restart “countersign panel”. Each agent’s own prompt still works.`;
}

/** This is also the heartbeat. It continues in a hidden tab, whose title shows the count. */
async function pollInbox() {
  let version = '';
  for (;;) {
    try {
      const inbox = await fetchInbox(version);
      setError('connection', null);
      if (inbox) setInboxCards(inbox.cards);
      version = inbox?.version ?? version;
    } catch (error) {
      setError('connection', { title: 'This page is no longer live.', text: describeConnectionError(/** @type {Error} */ (error)) });
    }
    await new Promise((resolve) => setTimeout(resolve, INBOX_POLL_INTERVAL_MS));
  }
}

/** @param {number} delayMs */
function scheduleRefresh(delayMs) {
  refreshCount += 1;
  clearTimeout(refreshTimer);
  refreshTimer = window.setTimeout(refreshView, delayMs);
}

async function refreshView() {
  const refreshNumber = refreshCount;
  const filters = getFilters();
  const query = { ...filters, search: filters.search.trim(), after: pageCursors.at(-1) ?? '' };
  const isSameQuery = JSON.stringify(query) === viewQuery;
  const reply = await fetchView({ ...query, version: (isSameQuery && view?.version) || '' }).catch((/** @type {Error} */ error) => error);
  if (refreshNumber !== refreshCount) return;
  // A hidden tab stops polling the view, and the server then reads no log.
  if (!document.hidden) scheduleRefresh(VIEW_POLL_INTERVAL_MS);

  if (reply instanceof Error) return setError('view', { title: 'The list is not up to date.', text: describeConnectionError(reply) });
  setError('view', null);
  if (!reply) return;
  if (reply.page.rows.length === 0 && pageCursors.length > 0) return showFirstPage();
  // Whatever made a change fail has itself changed, or the change did arrive.
  if (view && JSON.stringify(view.settings) !== JSON.stringify(reply.settings)) setError('action', null);
  const isLiveUpdate = isSameQuery && view?.clearedAt === reply.clearedAt;
  [view, viewQuery] = [reply, JSON.stringify(query)];
  renderView(reply, isLiveUpdate);
}

function showFirstPage(delayMs = 0) {
  pageCursors = [];
  renderFilters(view);
  scheduleRefresh(delayMs);
}

const scrollToList = () => getElement('decisions-title').scrollIntoView({ block: 'nearest' });

/** @param {Partial<Filters>} changes */
function applyFilters(changes) {
  setFilters(changes);
  showFirstPage();
  scrollToList();
}

/** @param {string} session */
const openSession = (session) => applyFilters({ session });

/** @param {Parameters<typeof postJson>} args */
async function sendChange(...args) {
  try {
    await postJson(...args);
    setError('action', null);
  } catch (error) {
    const notice = error instanceof RefusalError
      ? { title: 'Nothing was changed.', text: error.message }
      : { title: 'No reply from the panel.', text: 'The change may or may not have been saved. The page shows which once it is live.' };
    setError('action', notice);
  }
  scheduleRefresh(0);
}

/**
 * @param {View} view
 * @param {boolean} isLiveUpdate whether only the logs have changed since the last call
 */
function renderView(view, isLiveUpdate) {
  const { page, clearedAt } = view;
  const filters = getFilters();
  document.body.classList.toggle('team', view.settings === null);
  renderStatus(view);
  setLoggedRequests(view.waiting);
  renderStatistics(view.statistics, view.chart);
  renderFilters(view);
  const rowCount = renderRows(page.rows, isLiveUpdate, openSession);
  renderScope(filters.session, view.scope, openSession);
  renderSessions(view.sessions, openSession);
  renderSuggestions(view, sendChange, () => applyFilters({ ...NO_FILTERS, show: 'disagreed' }));
  if (view.settings) renderRules(view.settings, sendChange);

  const placeholderId = Object.values(filters).some(Boolean) ? 'unmatched' : clearedAt === null ? 'empty' : 'cleared';
  for (const id of ['empty', 'cleared', 'unmatched']) getElement(id).hidden = rowCount > 0 || id !== placeholderId;

  replaceContent(getElement('since'), clearedAt !== null && `since ${formatDateTime(clearedAt)}`);
  getElement('restore').hidden = clearedAt === null;

  const lastNumber = page.newer + page.rows.length;
  getElement('pager').hidden = page.rows.length === page.matching;
  replaceContent(getElement('range'), `${formatNumber(page.newer + 1)}–${formatNumber(lastNumber)} of ${formatNumber(page.matching)}`);
  getControl('newer', HTMLButtonElement).disabled = page.newer === 0;
  getControl('older', HTMLButtonElement).disabled = lastNumber === page.matching;
}

/** @type {Record<string, () => void>} */
const CLICK_HANDLERS = {
  auto: () => sendChange('settings', { auto: !view?.settings?.auto }),
  shadow: () => sendChange('settings', { shadow: !view?.settings?.shadow }),
  clear: () => sendChange('clear'),
  restore: () => sendChange('restore'),
  'reset-filters': () => applyFilters(NO_FILTERS),
};
for (const [id, handler] of Object.entries(CLICK_HANDLERS)) onSingleClick(getElement(id), handler);

/** @param {'newer' | 'older'} direction */
function changePage(direction) {
  const lastRow = view?.page.rows.at(-1);
  const cursor = lastRow && `${lastRow.time}.${lastRow.log}.${lastRow.seq}`;
  if (direction === 'newer') pageCursors.pop();
  else if (cursor && !pageCursors.includes(cursor)) pageCursors.push(cursor);
  scheduleRefresh(0);
  scrollToList();
}
for (const direction of /** @type {const} */ (['newer', 'older'])) getElement(direction).addEventListener('click', () => changePage(direction));

getElement('filters').addEventListener('input', ({ target }) => {
  if (!(target instanceof HTMLInputElement || target instanceof HTMLSelectElement)) return;
  setFilters({ [target.id]: target.value });
  showFirstPage(target === searchInput ? TYPING_DEBOUNCE_MS : 0);
});
getElement('filters').addEventListener('submit', (event) => event.preventDefault());
window.addEventListener('popstate', () => showFirstPage());
document.addEventListener('visibilitychange', () => scheduleRefresh(0));

document.addEventListener('keydown', (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || target instanceof HTMLSelectElement || target instanceof HTMLTextAreaElement) return;
  const isTyping = target === searchInput;
  const isOnRow = target instanceof HTMLElement && target.matches('.rows > li > details > summary');
  if ((key === 'j' && !isTyping) || (key === 'ArrowDown' && (isOnRow || isTyping))) moveFocus(1);
  else if ((key === 'k' && !isTyping) || (key === 'ArrowUp' && isOnRow)) moveFocus(-1);
  else if (key === '/' && !isTyping) searchInput.focus();
  else if (key === 'i' && !isTyping) focusFirstCard();
  else if (key === 'Escape' && !isTyping) closeFocusedRow();
  else return;
  event.preventDefault();
});

showFirstPage();
pollInbox();

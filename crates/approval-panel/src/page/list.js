// The rows of the list. Each keeps its element for as long as it is listed, so that an update
// neither closes it nor takes the focus away.

import { fetchDetail } from './api.js';
import { renderDetail, renderLoadError } from './detail.js';
import { createElement, createLine, getElement, highlightEscapes, replaceContent, syncChildren } from './dom.js';
import { describeStatus, formatDate, formatDay, formatTime, getBaseName } from './format.js';

/** @import { Row } from './api.js' */
/** @import { OpenSession } from './sessions.js' */

const OPINION_TONES = { allow: 'plain', deny: 'ask', failed: 'bad' };

class ListItem {
  summary = createElement('summary', '');
  detail = createElement('div', 'detail');
  details = createElement('details', '', this.summary, this.detail);
  element = createElement('li', '', this.details);
  #loadCount = 0;
  #renderedDetail = '';

  /**
   * @param {Row} row
   * @param {OpenSession} openSession
   */
  constructor(row, openSession) {
    this.row = row;
    this.openSession = openSession;
    this.details.addEventListener('toggle', () => this.loadDetail());
  }

  /** @param {Row} row */
  setRow(row) {
    const hasChanged = JSON.stringify(row) !== JSON.stringify(this.row);
    this.row = row;
    replaceContent(this.summary, ...renderCells(row));
    if (hasChanged) this.loadDetail();
  }

  async loadDetail() {
    if (!this.details.open) return;
    const loadNumber = ++this.#loadCount;
    const detail = await fetchDetail(this.row).catch((/** @type {Error} */ error) => error);
    if (loadNumber !== this.#loadCount) return;
    // Rendering again would close what the person has expanded inside it.
    const serialized = detail instanceof Error ? '' : JSON.stringify(detail.request);
    if (serialized && serialized === this.#renderedDetail) return;
    this.#renderedDetail = serialized;
    if (detail instanceof Error) return replaceContent(this.detail, renderLoadError(detail));
    replaceContent(this.detail, ...renderDetail(detail, this.openSession));
    if (detail.row.status !== this.row.status) this.setRow(detail.row);
  }
}

/** @param {Row} row */
function renderCells(row) {
  const { label, qualifier, tone } = describeStatus(row.status, row.by);
  const isToday = formatDate(row.time) === formatDate(Date.now());
  const badge = row.opinion && row.badge && createElement('code', `badge ${OPINION_TONES[row.opinion]}`, row.badge);
  // A path wraps, because its end is the file's name.
  const hasPaths = /^(write|delete|read|list) /.test(row.action);
  return [
    createElement('span', `status ${tone}`, label),
    createElement('span', 'by quiet', qualifier),
    createLine('code', hasPaths ? 'action paths' : 'action', row.action),
    createElement('span', 'rationale quiet', badge, badge && ' ', highlightEscapes(row.rationale)),
    createElement(
      'span',
      'origin quiet',
      createLine('span', '', row.agent ?? 'unnamed agent'),
      Object.assign(createLine('span', '', getBaseName(row.workspace)), { title: row.workspace ?? '' }),
    ),
    createElement('span', 'time quiet', createElement('span', '', formatTime(row.time)), !isToday && createElement('span', '', formatDay(row.time))),
  ];
}

/** @type {ListItem[]} */
let items = [];

/** @param {Row} row */
const getKey = (row) => `${row.log}.${row.seq}`;

/**
 * @param {Row[]} rows
 * @param {boolean} isLiveUpdate whether only the logs have changed since the last call
 * @param {OpenSession} openSession
 * @returns {number} how many rows are shown
 */
export function renderRows(rows, isLiveUpdate, openSession) {
  const previousItems = new Map(items.map((item) => [getKey(item.row), item]));
  items = rows.map((row) => {
    const item = previousItems.get(getKey(row)) ?? new ListItem(row, openSession);
    if (!previousItems.delete(getKey(row)) && isLiveUpdate) item.element.classList.add('arrived');
    item.setRow(row);
    return item;
  });
  // An open row stays after new ones have pushed it off the page, or it has left the filter.
  for (const item of previousItems.values().filter((item) => isLiveUpdate && item.details.open)) {
    items.push(item);
    if (['reviewing', 'waiting', 'unavailable'].includes(item.row.status)) item.loadDetail();
  }
  items.sort((a, b) => b.row.time - a.row.time || b.row.log - a.row.log || b.row.seq - a.row.seq);
  syncChildren(getElement('rows'), items.map((item) => item.element));
  return items.length;
}

const findFocusedIndex = () => items.findIndex((item) => item.element.contains(document.activeElement));

/** @param {1 | -1} step */
export function moveFocus(step) {
  const index = findFocusedIndex();
  items[index < 0 ? 0 : index + step]?.summary.focus();
}

export function closeFocusedRow() {
  const item = items[findFocusedIndex()];
  if (!item) return;
  item.details.open = false;
  item.summary.focus();
}

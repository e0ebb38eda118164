// The search and the filters. They are kept in the URL, so that Reload and Back restore them.

import { createElement, getControl, replaceContent } from './dom.js';

/** @typedef {Record<(typeof FILTER_NAMES)[number], string>} Filters */

const FILTER_NAMES = /** @type {const} */ (['search', 'show', 'by', 'agent', 'user', 'machine', 'session']);

export const searchInput = getControl('search', HTMLInputElement);
const [resultSelect, deciderSelect] = ['show', 'by'].map((id) => getControl(id, HTMLSelectElement));

/** @type {Filters} */
export const NO_FILTERS = { search: '', show: '', by: '', agent: '', user: '', machine: '', session: '' };

/** @returns {Filters} */
export function getFilters() {
  const parameters = new URLSearchParams(location.search);
  const filters = { ...NO_FILTERS };
  for (const name of FILTER_NAMES) filters[name] = parameters.get(name) ?? '';
  // The URL may have been edited, and the server refuses a value that it does not know.
  if (![...resultSelect.options].some(({ value }) => value === filters.show)) filters.show = '';
  if (![...deciderSelect.options].some(({ value }) => value === filters.by)) filters.by = '';
  return filters;
}

/** @param {Partial<Filters>} changes */
export function setFilters(changes) {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  if (url.href === location.href) return;
  // One search is one history entry, however many keystrokes it takes.
  const isTyping = Object.keys(changes).join() === 'search';
  history[isTyping && history.state?.isTyping ? 'replaceState' : 'pushState']({ isTyping }, '', url);
}

/** @param {import('./api.js').View | null} view */
export function renderFilters(view) {
  const filters = getFilters();
  for (const name of /** @type {const} */ (['agent', 'user', 'machine'])) {
    const select = getControl(name, HTMLSelectElement);
    const names = view?.[`${name}s`] ?? [];
    const values = [...new Set(['', ...names, filters[name]])];
    replaceContent(select, ...values.map((value) => Object.assign(createElement('option', '', value || `Any ${name}`), { value })));
    Object.assign(select, { value: filters[name], hidden: name !== 'agent' && names.length < 2 && !filters[name] });
  }
  if (searchInput.value !== filters.search) searchInput.value = filters.search;
  [resultSelect.value, deciderSelect.value] = [filters.show, filters.by];
}

// What the person's answers suggest, each with the rule that would decide it next time.

import { createButton, createElement, createLine, getElement, replaceContent } from './dom.js';
import { formatCount, formatNumber, formatPercent, getBaseName } from './format.js';

/** @import { Suggestion, View, postJson } from './api.js' */
/** @typedef {(...args: Parameters<typeof postJson>) => void} SendChange */

/**
 * @param {View} view
 * @param {SendChange} sendChange
 * @param {() => void} listDisagreements
 */
export function renderSuggestions({ suggestions, statistics, dismissedCount }, sendChange, listDisagreements) {
  if (!suggestions) return;
  const { agreed, personAllowed, personRejected } = statistics.agreement;
  const disagreed = personAllowed + personRejected;
  const total = agreed + disagreed;
  replaceContent(
    getElement('agreement'),
    total > 0 && `You agreed on ${formatNumber(agreed)} of ${formatNumber(total)} (${formatPercent(agreed, total)}). `,
    disagreed > 0 && createButton('link', 'disagreements', `List ${formatCount(disagreed, 'disagreement')}`, listDisagreements),
  );

  const disagreements = suggestions.disagreements.map((suggestion) => {
    const text = suggestion.personAllowed ? 'The judge stopped it; you allowed it' : 'Auto would allow it; you rejected it';
    return renderSuggestion(suggestion, suggestion.times > 1 ? `${text} ${formatCount(suggestion.times, 'time')}` : text, sendChange);
  });
  const habits = suggestions.habits.map((habit) => renderSuggestion(habit, `You allowed it ${formatCount(habit.times, 'time')}`, sendChange));
  replaceContent(getElement('disagreements'), ...disagreements, !disagreements.length && createElement('li', 'quiet', 'When you overrule the judge, it shows here.'));
  replaceContent(getElement('habits'), ...habits, !habits.length && createElement('li', 'quiet', 'Commands that you allow repeatedly show here.'));
  replaceContent(getElement('dismissed'), dismissedCount > 0 && createButton('link', 'restore', `Show ${formatNumber(dismissedCount)} dismissed`, () => sendChange('dismiss')));
}

/**
 * @param {Suggestion} suggestion
 * @param {string} description
 * @param {SendChange} sendChange
 */
function renderSuggestion({ key, action, rationale, workspace, offer, added }, description, sendChange) {
  const dismissButton = createButton('link dismiss', `dismiss ${key}`, 'Dismiss', () => sendChange('dismiss', { key }));
  dismissButton.ariaLabel = `Dismiss: ${action}`;
  const project = getBaseName(workspace);
  const header = [
    createElement('div', 'pair', createLine('code', '', action), dismissButton),
    Object.assign(createElement('span', 'quiet', project ? `${description}, in ${project}.` : `${description}.`), { title: rationale }),
  ];
  if (!offer) return createElement('li', '', ...header, createElement('span', 'quiet', 'No safe rule covers it.'));
  // Removal is in the list of rules, so that a repeated click cannot undo the addition.
  const label = added ? 'In force' : 'Add rule';
  const addButton = createButton('button', `add ${key}`, label, () => added || sendChange('settings', { addRule: { key, rule: offer.rule } }));
  Object.assign(addButton, { ariaLabel: `${label}: ${offer.list} ${offer.rule}`, ariaDisabled: `${added}` });
  const rule = createElement('code', '', createElement('span', 'quiet', `${offer.list}: `), offer.rule);
  return createElement(
    'li',
    '',
    ...header,
    createElement('div', added ? 'offer added' : 'offer', rule, addButton),
    createElement('span', 'quiet scope-note', `Covers every command that starts with these words, in ${offer.project} only.`),
  );
}

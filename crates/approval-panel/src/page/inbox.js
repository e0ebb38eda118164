// The requests that wait for the person. A card keeps its element for as long as it is listed, so
// that an update loses neither the focus nor a half-typed message.

import { renderAction } from './action.js';
import { RefusalError, fetchDetail, postJson } from './api.js';
import { renderLoadError } from './detail.js';
import { createButton, createElement, getElement, highlightEscapes, replaceContent, syncChildren } from './dom.js';
import { formatCount, formatTime, getBaseName } from './format.js';
import { setError } from './status.js';

/** @import { InboxCard, RequestOrigin, Submission, WaitingRequest } from './api.js' */

/** After a card is removed the next one moves under the pointer, so Allow is disabled this long. */
const SHIFT_GUARD_MS = 500;
/** At most four bytes each, which is within the server's limit. */
const MAX_FEEDBACK_LENGTH = 4000;

/** @type {InboxCard[]} */
let answerableCards = [];
/** @type {WaitingRequest[]} */
let loggedRequests = [];
/** @type {Map<string, HTMLElement>} */
let elements = new Map();
/** The log lags behind the inbox, so a request that left the inbox may still show as waiting there. */
const requestsSeenInInbox = new Set();
/** Answered nonces, and requests at a host's prompt that the person has dismissed. */
const hiddenKeys = new Set();

/** @param {RequestOrigin} request */
const getRequestKey = ({ session, id }) => JSON.stringify([session, id]);

/** @param {InboxCard[]} cards */
export function setInboxCards(cards) {
  answerableCards = cards;
  for (const card of cards) requestsSeenInInbox.add(getRequestKey(card));
  renderInbox();
}

/** @param {WaitingRequest[]} requests */
export function setLoggedRequests(requests) {
  loggedRequests = requests;
  renderInbox();
}

export function focusFirstCard() {
  elements.values().next().value?.focus();
}

function renderInbox() {
  const answerableKeys = new Set(answerableCards.map(getRequestKey));
  const otherRequests = loggedRequests.filter((request) => {
    const key = getRequestKey(request);
    return !answerableKeys.has(key) && (request.isAtHostPrompt || !requestsSeenInInbox.has(key));
  });
  /** @type {{ key: string, create: () => HTMLElement }[]} */
  const entries = [
    ...answerableCards.map((card) => ({ key: card.nonce, create: () => createAnswerableCard(card) })),
    ...otherRequests.map((request) => ({ key: getRequestKey(request), create: () => createHostPromptCard(request) })),
  ];
  const previous = elements;
  const visibleEntries = entries.filter(({ key }) => !hiddenKeys.has(key));
  elements = new Map(visibleEntries.map(({ key, create }) => [key, previous.get(key) ?? create()]));

  const removed = [...previous].filter(([key]) => !elements.has(key)).map(([, element]) => element);
  const hadFocus = removed.some((element) => element.contains(document.activeElement));
  syncChildren(getElement('cards'), [...elements.values()]);
  if (removed.length > 0) elements.forEach(guardAllowButton);
  getElement('inbox').hidden = elements.size === 0;
  replaceContent(getElement('inbox-count'), formatCount(elements.size, 'request'));
  document.title = elements.size > 0 ? `(${elements.size}) Countersign` : 'Countersign';
  if (hadFocus) focusFirstCard();
}

/** @param {HTMLElement} card */
function guardAllowButton(card) {
  const button = card.querySelector('.allow');
  if (!button) return;
  button.ariaDisabled = 'true';
  setTimeout(() => (button.ariaDisabled = null), SHIFT_GUARD_MS);
}

/**
 * @param {RequestOrigin} request
 * @param {import('./dom.js').Child[]} children
 */
function createCard({ agent, workspace, time }, ...children) {
  const title = [agent ?? 'An agent', getBaseName(workspace)].filter(Boolean).join(' · ');
  const heading = createElement('div', 'pair', createElement('h3', '', highlightEscapes(title)), createElement('span', 'quiet', `since ${formatTime(time)}`));
  return Object.assign(createElement('li', 'card request', heading, ...children), { tabIndex: -1 });
}

/** @param {string} text */
const createRemark = (text) => createElement('p', 'remark', highlightEscapes(text));

/** @param {InboxCard} card */
function createAnswerableCard(card) {
  const { id, nonce, action, remarks } = card;
  const feedback = Object.assign(createElement('textarea', ''), {
    rows: 1,
    maxLength: MAX_FEEDBACK_LENGTH,
    placeholder: 'Optional message for the agent',
    ariaLabel: 'Message for the agent',
  });
  let isSending = false;

  /** @param {Submission['outcome']} outcome */
  async function submitAnswer(outcome) {
    if (isSending) return;
    isSending = true;
    try {
      await postJson('answer', { id, nonce, outcome, feedback: feedback.value });
      setError('action', null);
      hiddenKeys.add(nonce);
      renderInbox();
    } catch (error) {
      const notice = error instanceof RefusalError
        ? { title: 'Your answer was not used.', text: error.message }
        : { title: 'No reply from the panel.', text: 'Your answer may or may not have arrived. The agent’s own prompt still works.' };
      setError('action', notice);
    }
    isSending = false;
  }

  const allowButton = createButton('button allow', 'allow', 'Allow once', () => allowButton.ariaDisabled !== 'true' && submitAnswer('allowed-once'));
  const rejectButton = createButton('button reject', 'reject', 'Reject', () => submitAnswer('rejected'));
  const [summary, ...details] = renderAction(action);
  return createCard(card, summary, ...remarks.map(createRemark), ...details, createElement('div', 'answer', feedback, rejectButton, allowButton));
}

/** @param {WaitingRequest} request */
function createHostPromptCard(request) {
  const content = createElement('div', 'content');
  fetchDetail(request).then(
    ({ action, request: { badge, rationale } }) => {
      const [summary, ...details] = renderAction(action);
      replaceContent(content, summary, rationale && createRemark(`${badge ?? ''} ${rationale}`.trim()), ...details);
    },
    (error) => replaceContent(content, renderLoadError(error)),
  );
  const location = request.workspace ? ` in ${request.workspace}` : '';
  const instruction = `Answer it at ${request.agent ?? 'the agent'}’s own prompt${location}. That prompt cannot take an answer from here.`;
  const dismissButton = createButton('button', 'dismiss', 'Dismiss', () => {
    hiddenKeys.add(getRequestKey(request));
    renderInbox();
  });
  return createCard(request, content, createElement('div', 'answer', createElement('p', 'instruction', highlightEscapes(instruction)), dismissButton));
}

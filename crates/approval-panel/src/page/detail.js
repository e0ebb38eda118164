// What an opened row shows: the whole action, the review, the decision and the session.

import { createDisclosure, createTextField, renderAction } from './action.js';
import { fetchDetail } from './api.js';
import { createElement, createField, highlightEscapes, replaceContent } from './dom.js';
import { DECIDERS, describeStatus, formatDateTime, formatDuration, formatNumber } from './format.js';
import { describeSession } from './sessions.js';

/** @import { Detail, Request, Review } from './api.js' */
/** @import { Child } from './dom.js' */
/** @import { OpenSession } from './sessions.js' */

const OPTION_LABELS = {
  allow_once: 'allow once',
  allow_always: 'always allow',
  reject_once: 'reject once',
  reject_always: 'always reject',
};

const CHANNEL_LABELS = {
  editor: 'in the editor',
  terminal: 'in the terminal',
  panel: 'in the panel',
  command: 'through the approver command',
  server: 'on the team server',
};

/** @param {Error} error */
export const renderLoadError = (error) => createElement('p', 'quiet', `This request cannot be shown: ${error.message}`);

/**
 * @param {Detail} detail
 * @param {OpenSession} openSession
 * @returns {Child[]}
 */
export function renderDetail({ request, action, row, session }, openSession) {
  const { review, referrals, responder, context } = request;
  return [
    ...renderAction(action),
    review && renderReview(review),
    createElement(
      'dl',
      'fields',
      ...referrals.flatMap(({ reason, shadow }) => [
        createTextField('Passed on', reason),
        createTextField('Shadow mode', shadow && `Held back: ${describeStatus(shadow.outcome, null).label.toLowerCase()} by ${DECIDERS[shadow.by]}`),
      ]),
      createTextField('Outcome', formatOutcome(request)),
      createTextField('Because', request.decidedBecause !== review?.verdict?.rationale && request.decidedBecause),
      createField('Rule', request.rule && createElement('code', '', request.rule)),
      createTextField('Answered', responder && [responder.name && `by ${responder.name}`, CHANNEL_LABELS[responder.via]].filter(Boolean).join(' ')),
      createTextField('Message', request.feedback),
      createTextField('Precedent', !request.precedentReview && request.precedent && `Set by request ${request.precedent}`),
    ),
    request.precedentReview && renderPrecedentLink(row.log, request.precedentReview, openSession),
    describeSession(session, openSession),
    context &&
      createElement(
        'dl',
        'fields',
        createTextField('Ran as', [context.user, context.machine].filter(Boolean).join(' on ')),
        createTextField('Release', context.release),
      ),
    context?.settings && createDisclosure('Settings at the time', context.settings),
  ];
}

/**
 * @param {number} log
 * @param {NonNullable<Request['precedentReview']>} link
 * @param {OpenSession} openSession
 */
function renderPrecedentLink(log, { seq, time, summary }, openSession) {
  const content = createElement('div', 'detail');
  const label = createElement('summary', '', `Precedent: the review on ${formatDateTime(time)} of `, createElement('code', '', highlightEscapes(summary)));
  const element = createElement('details', 'nested', label, content);
  const loadReview = async () => {
    const children = await fetchDetail({ log, seq }).then((detail) => renderDetail(detail, openSession), (error) => [renderLoadError(error)]);
    replaceContent(content, ...children);
  };
  element.addEventListener('toggle', loadReview, { once: true });
  return element;
}

/** @param {Request} request */
function formatOutcome({ outcome, by, option, time, decidedAt, hostMode }) {
  if (outcome === 'reviewing') return 'The judge is reviewing it.';
  if (outcome === 'waiting') return 'It is waiting for your answer.';
  if (outcome === 'observed') return `The host decided it itself${hostMode ? `, in mode ${hostMode}` : ''}.`;
  if (outcome === 'unfinished') return 'Its log holds no decision that can be read, and its process has ended.';
  if (outcome === 'unavailable' && by === 'host') return 'Left to the host’s own prompt. No answer from there is logged.';
  if (outcome === 'unavailable') return 'Nobody could answer. Nothing was granted.';
  const decider = by ? ` by ${DECIDERS[by]}` : '';
  const choice = option ? ` (${OPTION_LABELS[option.kind]})` : '';
  return `${describeStatus(outcome, by).label}${decider}${choice} after ${formatDuration(Math.max(0, (decidedAt ?? time) - time))}`;
}

/** @param {Review} review */
function renderReview({ verdict, overruled, failure, model, durationMs, tokens, lookups = [] }) {
  const lookupLines = lookups.map(({ tool, path, summary }) =>
    createElement('div', '', createElement('code', '', highlightEscapes(`${tool} ${path}`)), createElement('span', 'quiet', highlightEscapes(`  ${summary}`))),
  );
  const precedent = verdict?.precedent ? '; routine, so it may set a precedent' : '';
  return createElement(
    'dl',
    'fields',
    createTextField('Verdict', verdict && `${verdict.outcome}: ${verdict.risk_level} risk, ${verdict.user_authorization} authorization${precedent}`),
    createTextField('Rationale', verdict?.rationale),
    createTextField('Overruled', overruled),
    createTextField('No verdict', failure && `${failure.message} (${failure.kind})`),
    createField('Look-ups', ...lookupLines),
    createTextField('Judge', `${model}, ${formatDuration(durationMs)}, ${formatNumber(tokens.input)} tokens in and ${formatNumber(tokens.output)} out`),
  );
}

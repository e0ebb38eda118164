// The four counts, and the statistics and chart under them.

import { createElement, replaceContent, getElement } from './dom.js';
import { formatCompact, formatDate, formatDuration, formatDateTime, formatNumber, formatPercent, formatCount } from './format.js';

/** @import { Chart, Statistics } from './api.js' */

const DAY_MS = 86_400_000;

/** @param {string} colour */
const createSwatch = (colour) => createElement('span', `swatch fill-${colour}`);

/** @type {(name: string, colour: string, value: number, note: string) => HTMLElement} */
const createCount = (name, colour, value, note) =>
  createElement('div', '', createElement('dt', '', createSwatch(colour), name), createElement('dd', 'count', formatNumber(value)), createElement('dd', 'quiet', note));

/**
 * @param {Statistics} statistics
 * @param {Chart | null} chart
 */
export function renderStatistics(statistics, chart) {
  const { seen, allowed, stopped, judgeFailures, inProgress, allowedByPerson, reviews } = statistics;
  replaceContent(
    getElement('counts'),
    createCount('Seen', 'other', seen, inProgress ? `${formatNumber(inProgress)} in progress` : 'requests for permission'),
    createCount('Allowed', 'allowed', allowed, statistics.by.unrecorded ? 'other than by you, as far as logged' : 'without asking you'),
    createCount('Stopped for you', 'stopped', stopped, allowedByPerson ? `you allowed ${formatNumber(allowedByPerson)} of them` : 'left to your choice'),
    createCount('Judge failures', 'failed', judgeFailures, reviews ? `in ${formatCount(reviews, 'review')}` : 'reviews with no verdict'),
  );
  replaceContent(getElement('insight'), ...(chart ? [renderSavings(statistics), renderCost(statistics), renderChart(chart)] : []));
}

/** @param {Statistics} statistics */
function renderSavings({ promptsSaved, heldByShadow, seen, by }) {
  const deciders = /** @type {const} */ (['rule', 'screen', 'precedent', 'judge']);
  const shares = deciders.filter((name) => by[name] > 0).map((name) => {
    const share = createElement('span', `fill-${name}`);
    share.style.flexGrow = `${by[name]}`;
    return share;
  });
  return createElement(
    'div',
    '',
    createElement('h3', '', 'Prompts saved'),
    createElement('p', 'quiet', createElement('b', '', formatPercent(promptsSaved, seen)), ` ${formatNumber(promptsSaved)} of ${formatNumber(seen)}`),
    createElement('div', 'split', ...shares),
    createElement('ul', 'legend quiet', ...deciders.map((name) => createElement('li', '', createSwatch(name), `${name} ${formatCompact(by[name])}`))),
    heldByShadow > 0 && createElement('p', 'quiet', `${formatNumber(heldByShadow)} more without shadow mode`),
  );
}

/** @param {Statistics} statistics */
function renderCost({ reviewMs, tokens }) {
  const title = createElement('h3', '', 'Judge latency and tokens');
  if (!reviewMs) return createElement('div', '', title, createElement('p', 'quiet', 'No reviews yet.'));
  return createElement(
    'div',
    '',
    title,
    createElement('p', 'quiet', createElement('b', '', formatDuration(reviewMs.median)), ` median, p95 ${formatDuration(reviewMs.p95)}`),
    createElement('p', 'quiet', createElement('b', '', formatCompact(tokens.input + tokens.output)), ` tokens, ${formatPercent(tokens.cached, tokens.input)} of input cached`),
  );
}

/** @param {Chart} chart */
function renderChart({ stepMs, bars }) {
  const formatLabel = stepMs < DAY_MS ? formatDateTime : formatDate;
  const peak = Math.max(...bars.map((bar) => bar.allowed + bar.stopped + bar.other));
  const columns = bars.map(({ start, ...bar }) => {
    const blocks = Object.entries(bar).filter(([, value]) => value > 0).map(([name, value]) => {
      const block = createElement('span', `fill-${name}`);
      block.style.height = `max(1px, ${(100 * value) / peak}%)`;
      return block;
    });
    const title = `${formatLabel(start)}: ${bar.allowed} allowed, ${bar.stopped} stopped, ${bar.other} other`;
    return Object.assign(createElement('div', 'bar', ...blocks), { title });
  });
  const [first, last] = [formatLabel(bars[0].start), formatLabel(bars[bars.length - 1].start)];
  const ariaLabel = `Requests from ${first} to ${last}`;
  return createElement(
    'div',
    'chart',
    createElement('div', 'pair', createElement('h3', '', 'Requests over time'), createElement('span', 'quiet', `peak ${formatNumber(peak)}`)),
    Object.assign(createElement('div', 'bars', ...columns), { role: 'img', ariaLabel }),
    createElement('div', 'pair quiet', createElement('span', '', first), createElement('span', '', last)),
  );
}

import { readFileSync } from 'node:fs';

export async function timed(work) {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
export const duration = (ms) => (ms < 1000 ? `${ms.toFixed(0)} ms` : `${(ms / 1000).toFixed(1)} s`);
export const range = (count) => Array.from({ length: count }, (_, index) => index);

export function within(factor, work, ms, besideWhat, besideMs) {
  const ratio = ms / besideMs;
  return {
    work,
    measured: duration(ms),
    beside: `${besideWhat}: ${duration(besideMs)}`,
    result: `${ratio.toFixed(2)}x the time`,
    target: factor && `within ${factor}x`,
    met: factor && ratio <= factor,
  };
}

export function under(most, unit, work, value) {
  const show = (amount) => (unit === 'ms' ? duration(amount) : `${amount.toFixed(0)} ${unit}`);
  return { work, measured: show(value), target: `under ${show(most)}`, met: value < most };
}

/** The most memory that a running program has had, as Linux counts it. */
export function peakMegabytes({ child }) {
  return (Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))?.[1] ?? 0) * 1024) / 1e6;
}

const ROUNDS = 5;

/** The median time of each, from alternating runs. */
export async function medians(...works) {
  const times = works.map(() => []);
  for (let round = 0; round < ROUNDS; round++)
    for (const [index, work] of works.entries()) times[index].push(await timed(work));
  return times.map(median);
}

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLI, Daemon, tempFile } from '../support/processes.ts';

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

export const atMost = (most, work, calls) => ({
  work,
  measured: `${calls} calls`,
  target: `at most ${most}`,
  met: calls <= most,
});

/** The most memory that a running program has had, as Linux counts it. */
export function peakMegabytes({ child }) {
  return (Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))?.[1] ?? 0) * 1024) / 1e6;
}

/** The processor time that a running program has used, which other work on the machine hardly changes. */
export function processorMs({ child }) {
  const [user, system] = readFileSync(`/proc/${child.pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11);
  return 10 * (Number(user) + Number(system));
}

const ROUNDS = 5;

/** The median time of each, from alternating runs. */
export async function medians(...works) {
  const times = works.map(() => []);
  for (let round = 0; round < ROUNDS; round++)
    for (const [index, work] of works.entries()) times[index].push(await timed(work));
  return times.map(median);
}

/** Notes the most that is left of the heap after a garbage collection. */
const PROBE = `let most = 0;
  setInterval(() => { gc(); most = Math.max(most, process.memoryUsage().heapUsed); }, 2000).unref();
  process.on('exit', () => console.log('heap', most));`;

/** A forced collection would hide what large objects take, so that is measured without `probesHeap`. */
export async function measured({ args }, bucket, probesHeap = true) {
  const probe = probesHeap ? ['--expose-gc', '--require', tempFile('probe.cjs', PROBE)] : [];
  const daemon = new Daemon(process.execPath, [...probe, CLI, ...args, '--buckets', bucket], {}, () => true);
  let megabytes = 0;
  const ms = await timed(async () => {
    for (await daemon.start(); daemon.running; await sleep(100)) megabytes = Math.max(megabytes, peakMegabytes(daemon));
  });
  assert.equal((await daemon.exited)[0], 0, daemon.output);
  const heap = Math.max(...[...daemon.output.matchAll(/^heap (\d+)/gm)].map(([, bytes]) => bytes / 1e6));
  return { ms, megabytes, memory: `${Math.round(megabytes)} MB, heap ${heap.toFixed(1)} MB` };
}

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runScenario } from './scenario.ts';

const SEEDS = Number(process.env.MODEL_SEEDS ?? 30);
const EVENTS = [
  'AccessEnded',
  'BucketVanished',
  'Deleted',
  'DriftRepaired',
  'KeyRevoked',
  'LeftBehind',
  'OrphanedKeys',
  'Reclaimed',
  'ServerChanged',
];

test(`the invariants hold under random edits and faults, and then it converges (${SEEDS} seeds)`, async () => {
  const seen = new Set();
  // Any new call of the engine changes what a seed leads to, so it goes on until each rare event has come up.
  const lacksSome = () => EVENTS.some((reason) => !seen.has(reason));
  for (let seed = 0; seed < SEEDS || (lacksSome() && seed < SEEDS + 100); seed++)
    for (const { reason } of (await runScenario(seed, seed % 3 === 2 ? 'keys' : undefined)).events) seen.add(reason);
  for (const reason of EVENTS) assert.ok(seen.has(reason), `no scenario led to ${reason}`);
});

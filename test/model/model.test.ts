import assert from 'node:assert/strict';
import { test } from 'node:test';
import { RECONCILERS } from '../../engine/kinds/reconcilers.ts';
import { runScenario } from './scenario.ts';

const SEEDS = Number(process.env.MODEL_SEEDS ?? 60);

test(`the invariants hold under random edits and faults, and then it converges (${SEEDS} seeds)`, async () => {
  const seen = new Set();
  for (let seed = 0; seed < SEEDS; seed++)
    for (const notice of (await runScenario(seed, RECONCILERS)).notices) seen.add(notice);
  assert.deepEqual([...seen].sort(), ['BucketVanished', 'Reclaimed']);
});

const { Tier, Bucket, User } = RECONCILERS;
const PLANTED = {
  'takes intent for proof that a prefix is ours': [
    {
      Tier: {
        ...Tier,
        plan: (desired, observed, status) => Tier.plan({ ...desired, adopt: status.owned === true }, observed, status),
      },
    },
    /someone else's thing changed/,
  ],
  'does not look for its mark': [
    {
      Bucket: {
        ...Bucket,
        observe: (desired, status, context) =>
          Bucket.observe(desired.exact ? desired : { ...desired, mark: undefined }, status, context),
      },
    },
    /two buckets bear one mark/,
  ],
  'ignores Retain': [{ Tier: { ...Tier, toRemove: () => 'the tier' } }, /was not asked for/],
  'takes over any user': [
    {
      User: { ...User, plan: (desired, observed, status) => User.plan({ ...desired, adopt: true }, observed, status) },
    },
    /someone else's thing changed/,
  ],
};

for (const [bug, [planted, complaint]] of Object.entries(PLANTED)) {
  test(`it catches a reconciler that ${bug}`, async () => {
    const allSeeds = async () => {
      for (let seed = 0; seed < 60; seed++) await runScenario(seed, { ...RECONCILERS, ...planted });
    };
    await assert.rejects(allSeeds, complaint);
  });
}

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Identities } from '../../backends/admin-api/identities.ts';
import { S3Buckets } from '../../backends/s3/buckets.ts';
import { Attempts } from '../../engine/attempts.ts';
import { policy } from '../../engine/kinds/bucket/settings/policy.ts';
import { RECONCILERS } from '../../engine/kinds/reconcilers.ts';
import { ServerSession } from '../../engine/server-session.ts';
import { runScenario } from './scenario.ts';

const { Tier, Policy, Bucket, User, AccessKey } = RECONCILERS;
const FOREIGN = /someone else's thing changed/;

/**
 * Each takes one safeguard out. `replace` swaps a method for one that is given the original first.
 * The number is a seed that showed it, where the search starts.
 */
const PLANTED = {
  'trusts status for whether a bucket is public': [
    (replace) => replace(policy, 'isWatched', () => false),
    /access is open: \S+ is (Public|Download)/,
    4,
  ],
  'deletes a user without looking for service accounts': [
    (replace) => replace(Identities.prototype, 'serviceAccountsOf', async () => []),
    /someone else's thing changed: account/,
    13,
  ],
  'gives a new user none of the groups of the old': [
    (replace) =>
      replace(User, 'plan', (plan, desired, { former, ...observed }, status) =>
        plan(desired, { ...observed, former: former.map((user) => ({ ...user, groups: [] })) }, status),
      ),
    /a membership was lost/,
    48,
  ],
  'writes in a fixed order, and stops at the first refusal': [
    (replace) => {
      const unranked = (actions) => actions.map((action) => ({ ...action, protects: false }));
      replace(Attempts.prototype, 'choose', (choose, plan) => choose({ ...plan, actions: unranked(plan.actions) }));
      replace(Attempts.prototype, 'failed', (_failed, _action, failure) => {
        throw failure;
      });
    },
    /objects expire early|access is open: \S+ has a key/,
    1,
  ],
  'takes every server for the same one': [
    (replace) => {
      for (const method of ['check', 'enter', 'beforeWrite'])
        replace(ServerSession.prototype, method, async () => 'one');
    },
    /someone else's thing changed: bucket exact/,
    1,
  ],
  'takes intent for proof that a bucket is ours': [
    (replace) => replace(S3Buckets.prototype, 'emptySince', async () => new Date(0)),
    /someone else's thing changed: bucket exact/,
    58,
  ],
  'takes intent for proof that a prefix is ours': [
    (replace) =>
      replace(Tier, 'plan', (plan, desired, observed, status) =>
        plan({ ...desired, adoptsData: status.owned === true }, observed, status),
      ),
    FOREIGN,
    15,
  ],
  'does not look for its mark': [
    (replace) =>
      replace(Bucket, 'observe', (observe, desired, ...rest) =>
        observe(desired.exact ? desired : { ...desired, mark: undefined }, ...rest),
      ),
    /two buckets bear one mark|access is open/,
  ],
  'never narrows a key': [
    (replace) =>
      replace(AccessKey, 'plan', (plan, ...args) => {
        const { actions, ...rest } = plan(...args);
        return { ...rest, actions: actions.filter(({ field, protects }) => !protects || !field.startsWith('grants')) };
      }),
    /access is open: tnt\.a\./,
    2,
  ],
  'ignores Retain': [(replace) => replace(Policy, 'toRemove', () => 'the policy'), /was not asked for/, 51],
  'takes over any user': [
    (replace) => replace(User, 'plan', (plan, desired, ...rest) => plan({ ...desired, adopt: true }, ...rest)),
    FOREIGN,
  ],
};

for (const [bug, [plant, complaint, likelySeed = 0]] of Object.entries(PLANTED)) {
  test(`it catches an engine that ${bug}`, async (t) => {
    plant((object, method, replacement) => {
      const original = object[method];
      t.mock.method(object, method, function (...args) {
        return replacement(original.bind(this), ...args);
      });
    });
    const allSeeds = async () => {
      for (let tries = 0; tries < 200; tries++) await runScenario(likelySeed + tries);
    };
    await assert.rejects(allSeeds, (error) => {
      t.diagnostic(error.message.split(':')[0]);
      return complaint.test(error.message);
    });
  });
}

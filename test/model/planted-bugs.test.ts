import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Identities } from '../../backends/admin-api/iam/identities.ts';
import { S3Buckets } from '../../backends/s3/buckets.ts';
import { Attempts } from '../../engine/loop/attempts.ts';
import { policy } from '../../engine/kinds/bucket/settings/policy.ts';
import { RECONCILERS } from '../../engine/kinds/reconcilers.ts';
import { userReconciler } from '../../engine/kinds/user/user.ts';
import { ServerSession } from '../../engine/store/server-session.ts';
import { runScenario } from './scenario.ts';
import { notifications } from '../../engine/kinds/bucket/settings/notifications.ts';
import { RISKS } from '../../schemas/kinds/object-store/risks.ts';

const { Tier, Policy, Bucket, User, Group, AccessKey } = RECONCILERS;
const FOREIGN = /someone else's thing changed/;

/**
 * Each takes one safeguard out. `replace` swaps a method for one that is given the original first.
 * The number is a seed that showed it, where the search starts. A theme may follow it.
 */
const PLANTED = {
  'trusts status for whether a bucket is public': [
    (replace) => replace(policy, 'isWatched', () => false),
    /access is open: \S+ is (Public|Download)/,
    61,
  ],
  'deletes a user without looking for service accounts': [
    (replace) => replace(Identities.prototype, 'serviceAccountsOf', async () => []),
    /someone else's thing changed: account/,
    89,
  ],
  'gives a new user none of the groups of the old': [
    (replace) =>
      replace(User, 'plan', (plan, desired, { former, ...observed }, status) =>
        plan(desired, { ...observed, former: former.map((user) => ({ ...user, groups: [] })) }, status),
      ),
    /a membership was lost/,
    146,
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
    69,
  ],
  'takes every server for the same one': [
    (replace) => {
      for (const method of ['check', 'enter', 'beforeWrite'])
        replace(ServerSession.prototype, method, async () => 'one');
    },
    /someone else's thing changed: bucket exact/,
    16,
  ],
  'takes intent for proof that a bucket is ours': [
    (replace) => replace(S3Buckets.prototype, 'emptySince', async () => new Date(0)),
    /someone else's thing changed: bucket exact/,
    29,
    'own buckets',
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
        return { ...rest, actions: actions.filter(({ id, protects }) => !protects || !id.startsWith('grants/')) };
      }),
    /access is open: tnt\.a\./,
    2,
  ],
  'does not look for keys whose resource is gone': [
    (replace) => replace(AccessKey.accounting, 'findLeftover', async () => ({ keys: [], closings: [] })),
    /is in no status/,
    415,
  ],
  'trusts a status for which keys exist': [
    (replace) => replace(AccessKey.accounting, 'keyringsOf', () => []),
    /is in no status/,
    104,
    'keys',
  ],
  'takes Read with Write for ReadWrite': [
    (replace) =>
      replace(AccessKey, 'observe', (observe, desired, status, { backend, ...context }) => {
        const capabilities = { ...backend.capabilities, writeDeletes: true };
        const store = { ...context.store, spec: { ...context.store.spec, acceptRisks: Object.keys(RISKS) } };
        return observe(desired, status, { ...context, store, backend: { ...backend, capabilities } });
      }),
    /access is open: tnt\.a\.\S+ has \S+ delete/,
    2,
  ],
  'narrows and widens a key in one write': [
    (replace) =>
      replace(AccessKey, 'plan', (plan, desired, observed, status) => {
        const { actions, ...rest } = plan(desired, observed, status);
        const { owner, grants } = observed.key;
        const atOnce = (action) => {
          const [, accessKey] = /^grants\/(.*)/.exec(action.id) ?? [];
          const run = ({ backend }) => backend.keyring(owner).grant(accessKey, grants);
          return accessKey ? { ...action, run, otherwise: undefined } : action;
        };
        return { ...rest, actions: actions.map(atOnce) };
      }),
    /access is open: tnt\.a\./,
    6,
    'keys',
  ],
  "lets a team's notifications outlive its place in sharing": [
    (replace) =>
      replace(notifications.forTeams, 'allowed', (allowed, value, sharing, origin) =>
        sharing.namespaces ? allowed(value, sharing, origin) : value,
      ),
    /access is open: \S+ notifies/,
    118,
    'sharing',
  ],
  'takes a member whose User has no Secret for one that has left': [
    (replace) =>
      replace(Group, 'observe', async (observe, desired, status, context) => {
        const { accessKeys, ...observed } = await observe(desired, status, context);
        const isUnresolved = (name) => context.neighbours.find('User', { name })?.names.length === 0;
        return { ...observed, accessKeys: accessKeys.filter((name) => !isUnresolved(name)) };
      }),
    /access was lost: key-3/,
    17,
    'users',
  ],
  'ignores Retain': [(replace) => replace(Policy.removal, 'toRemove', () => 'the policy'), /was not asked for/, 96],
  'takes over any user': [
    (replace) =>
      replace(userReconciler, 'plan', (plan, desired, ...rest) => plan({ ...desired, adopt: true }, ...rest)),
    FOREIGN,
  ],
};

for (const [bug, [plant, complaint, likelySeed = 0, theme]] of Object.entries(PLANTED)) {
  test(`it catches an engine that ${bug}`, async (t) => {
    plant((object, method, replacement) => {
      const original = object[method];
      // Not a mock, which would keep every call.
      object[method] = function (...args) {
        return replacement(original.bind(this), ...args);
      };
      t.after(() => (object[method] = original));
    });
    // A bug can show in several ways, and the search goes on until it shows in this one.
    for (let seed = likelySeed; seed < likelySeed + 300; seed++) {
      const error = await runScenario(seed, theme).then(
        () => undefined,
        (thrown) => thrown,
      );
      if (complaint.test(error?.message)) return t.diagnostic(`seed ${seed}`);
    }
    assert.fail('no seed showed it');
  });
}

// Every setting, through each way that a team can lose it.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { SETTINGS } from '../../../engine/kinds/bucket/settings/all.ts';
import { rustfs } from '../../../backends/rustfs/rustfs.ts';
import { oneBucket } from '../../support/one-bucket.ts';

const NAMED = (Principal) => ({
  inline: { Statement: [{ Effect: 'Allow', Principal, Action: ['s3:GetObject'], Resource: ['arn:aws:s3:::*'] }] },
});
const destination = { endpoint: 'https://remote.example.com', bucket: 'replica', credsSecret: { name: 'cold' } };

/**
 * As docs/reference/sharing.md has it. `needs`: what the store must share, or `never`. `sign`: what shows it on the server.
 * Without `needs`, any team may have it, and it stays.
 */
const CASES = {
  policy: [
    { spec: { anonymous: 'Download' }, needs: { allowAnonymous: true }, sign: /GetObject/ },
    { spec: { policy: NAMED({ AWS: ['ana'] }) }, needs: { allow: ['policy'] }, sign: /GetObject/ },
    { spec: { policy: NAMED({ AWS: ['**'] }) }, needs: { allow: ['policy'], allowAnonymous: true }, sign: /GetObject/ },
  ],
  notifications: [
    {
      spec: { notifications: [{ target: 'hook', events: ['s3:ObjectCreated:*'] }] },
      needs: { allow: ['notifications'], eventTargets: ['hook'] },
      sign: /:hook:/,
    },
  ],
  website: [{ spec: { website: {} }, needs: { allow: ['website'] }, sign: /index\.html/ }],
  versioning: [{ spec: { versioning: true }, sign: /Enabled/ }],
  retention: [
    { spec: { objectLock: true, objectLockConfiguration: { mode: 'Governance', days: 3 } }, sign: /GOVERNANCE/ },
  ],
  encryption: [{ spec: { encryption: { type: 'SSE-S3' } }, sign: /AES256/ }],
  quota: [{ spec: { quota: { size: 4321 } }, sign: /4321/ }],
  // The fake RustFS has no such quota. A claim's Bucket has one on Garage.
  objectQuota: [],
  tags: [{ spec: { tags: { colour: 'red' } }, sign: /colour/ }],
  lifecycle: [{ spec: { lifecycle: { rules: [{ id: 'old', expiration: { days: 7 } }] } }, sign: /Expiration/ }],
  cors: [{ spec: { cors: [{ allowedOrigins: ['*'], allowedMethods: ['GET'] }] }, sign: /AllowedOrigin/ }],
  aliases: [{ spec: { aliases: ['other'] }, needs: 'never' }],
  replication: [{ spec: { versioning: true, replication: [{ destination }] }, needs: 'never' }],
};

async function teamWith(spec, sharing) {
  const parts = await oneBucket('team', spec);
  const { world, server } = parts;
  server.admin.kmsKeys ??= new Set();
  world.apply('EventTarget', 'storage', 'hook', { webhook: { endpoint: 'https://a.example.com' } });
  await world.reconcile('hook', 0);
  const share = async (next) => {
    world.editStore({ sharing: next });
    await world.checkStore();
  };
  await share({ namespaces: ['team'], ...sharing });
  await parts.reconcile();
  const { bucketName } = parts.status();
  const onServer = () => JSON.stringify(server.buckets.get(bucketName) ?? {});
  return { ...parts, share, onServer };
}

const pause = ({ world }) => (world.items.get('data').metadata.annotations = { 'tenantry.dev/paused': 'true' });
const lose = ({ world }) => delete world.items.get('data').status;

/** Each way, for one thing that the store shared. */
const ENDINGS = {
  'the store withdraws it': ({ share }, less) => share(less),
  'the store withdraws it while the Bucket is paused': (team, less) => pause(team) && team.share(less),
  'the store withdraws it while the status is lost': (team, less) => lose(team) && team.share(less),
  'the namespace leaves sharing': ({ share }) => share(undefined),
  'the namespace leaves sharing while the Bucket is paused': (team) => pause(team) && team.share(undefined),
  'the Bucket is deleted': ({ world }) => world.delete('data'),
  'the Bucket is deleted while it is paused': (team) => pause(team) && team.world.delete('data'),
};

test('every setting is in the table', () => {
  assert.deepEqual(Object.keys(CASES).sort(), SETTINGS.map(({ name }) => name).sort());
});

for (const [name, cases] of Object.entries(CASES)) {
  for (const { spec, needs = {}, sign } of cases) {
    const parts = needs === 'never' ? [] : Object.keys(needs);
    const without = (part) => ({ namespaces: ['team'], ...needs, [part]: undefined });
    describe(`${name}: ${JSON.stringify(spec).slice(0, 90)}`, () => {
      if (needs === 'never' || parts.length > 0)
        test('is refused unless the store shares all that it needs', async () => {
          const everything = { allow: ['policy', 'website', 'notifications'], allowAnonymous: true };
          for (const sharing of needs === 'never' ? [everything] : parts.map(without)) {
            const { status, server } = await teamWith(spec, sharing);
            assert.deepEqual([status().reason, [...server.buckets.keys()]], ['NotShared', []]);
          }
        });
      if (needs === 'never') return;

      const skip =
        name === 'website' && !rustfs.capabilities.supports.includes('websites') && 'e2e/kinds/browsers has it';
      for (const [ending, end] of Object.entries(ENDINGS))
        test(`${parts.length > 0 ? 'ends' : 'stays'} when ${ending}`, { skip }, async () => {
          for (const part of parts.length > 0 ? parts : ['nothing']) {
            const team = await teamWith(spec, needs);
            assert.match(team.onServer(), sign, team.status().message);
            await end(team, without(part));
            if (team.world.items.has('data')) await team.reconcile();
            assert.equal(sign.test(team.onServer()), parts.length === 0, part);
          }
        });
    });
  }
}

test("what the store's owner set by hand on a team's bucket stays, unless it is public", async () => {
  const team = await teamWith({}, {});
  const { settings } = team.server.buckets.get(team.status().bucketName);
  settings.policy = JSON.stringify(NAMED({ AWS: ['backup'] }).inline);
  for (const step of [() => undefined, lose, ({ share }) => share(undefined)]) {
    await step(team);
    await team.reconcile();
    assert.match(settings.policy, /backup/);
  }
});

test('a quota counts against the limit until the server has taken a lower one', async () => {
  const team = await teamWith({ quota: { size: '9Gi' } }, { limits: { totalQuota: '10Gi' } });
  const { world } = team;
  const second = async () => {
    world.apply('Bucket', 'team', 'second', { quota: { size: '9Gi' } });
    await world.reconcile('second', 0);
    return world.items.get('second').status.reason;
  };
  team.apply({ quota: { size: '1Mi' } });
  team.intercept(/set-bucket-quota/, () => ({
    status: 400,
    headers: {},
    body: Buffer.from('<Error><Code>No</Code></Error>'),
  }));
  await team.reconcile();
  assert.equal(await second(), 'OverLimit');
  await team.reconcile();
  assert.equal(await second(), 'Reconciled');
});

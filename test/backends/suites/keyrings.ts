import assert from 'node:assert/strict';
import { test } from 'node:test';
import { allow, newSecret, unique } from '../../support/manifests.ts';
import { abilitiesOf, s3Client } from '../../support/s3.ts';
import { createBucket } from './buckets.ts';

/** What every backend must do with generated keys. */
export function keyringSuite(server, backend, isFake) {
  const needsReal = { skip: isFake && 'the fake does not evaluate policies' };
  const supports = (feature) => backend.capabilities.supports.includes(feature);
  const clientWith = ({ accessKey, secretKey }) =>
    s3Client(server.endpoint, { accesskey: accessKey, secretkey: secretKey }, backend.region);

  async function setUp(isServiceAccount) {
    const bucket = await createBucket(backend);
    const { id: bucketId } = await backend.buckets.findByName(bucket);
    const parent = isServiceAccount ? unique('parent') : undefined;
    if (parent) {
      await backend.identities.writeUser({ accessKey: parent, secretKey: newSecret() });
      await backend.identities.writePolicy(parent, allow(['s3:*']));
      await backend.identities.attachPolicies(parent, [parent]);
    }
    const grant = (access, prefix) => [{ bucket, bucketId, access, ...(prefix && { prefix }) }];
    const owner = clientWith(await backend.keyring({ bucket, bucketId }).issue(grant('ReadWrite'), true));
    const can = (keys, folder) => abilitiesOf(clientWith(keys), owner, bucket, folder);
    return {
      bucket,
      ring: backend.keyring({ name: unique('tnt.a.ring'), resource: 'AccessKey team1/app' }, parent),
      grant,
      can,
    };
  }

  for (const isServiceAccount of supports('service accounts') ? [false, true] : [false]) {
    const kind = isServiceAccount ? 'a service account' : 'a key';

    test(`${kind} is found by its ring, reads back its grants, and can be switched off and removed`, async () => {
      const { ring, grant } = await setUp(isServiceAccount);
      const [first, second] = [await ring.issue(grant('Read'), true), await ring.issue(grant('Read'), false)];
      assert.deepEqual(new Set(await ring.list(true)), new Set([first.accessKey, second.accessKey]));
      const stateOf = async ({ accessKey, secretKey }) => {
        const { enabled, grants, hasOtherRights, isOnRing, hasSecret } = await ring.read(accessKey, secretKey);
        return { enabled, grants, hasOtherRights, isOnRing, hasSecret };
      };
      const expected = { enabled: true, grants: grant('Read'), hasOtherRights: false, isOnRing: true, hasSecret: true };
      assert.deepEqual(await stateOf(first), expected);
      assert.equal((await stateOf({ ...first, secretKey: second.secretKey })).hasSecret, false);

      await ring.grant(first.accessKey, grant('Write'));
      await ring.setEnabled(first.accessKey, false, grant('Write'));
      assert.equal((await stateOf(first)).enabled, false);
      await ring.setEnabled(first.accessKey, true, grant('Write'));
      assert.deepEqual(await stateOf(first), { ...expected, grants: grant('Write') });
      await ring.remove(first.accessKey);
      assert.deepEqual([await ring.read(first.accessKey), await ring.list(true)], [undefined, [second.accessKey]]);
    });

    if (supports('service accounts'))
      test(`${kind} says whose it is, also after a change of its grants`, async () => {
        const { ring, grant } = await setUp(isServiceAccount);
        const { accessKey } = await ring.issue(grant('Read'), true);
        await ring.grant(accessKey, grant('Write'));
        const admin = `/${server.external.backend}/admin/v3`;
        const shown = !isServiceAccount
          ? await server.s3.read(`${admin}/info-canned-policy?name=${ring.name}`)
          : server.external.backend === 'minio'
            ? await server.mc('admin', 'user', 'svcacct', 'info', 's', accessKey)
            : await server.s3.read(`${admin}/info-service-account?accessKey=${encodeURIComponent(accessKey)}`);
        assert.match(shown, /Made by Tenantry for AccessKey team1\/app/);
      });

    test(`${kind} can do what each level of access says, and no more`, needsReal, async () => {
      const { bucket, ring, grant, can } = await setUp(isServiceAccount);
      const keys = await ring.issue([], true);
      assert.equal(await can(keys), '');
      const onlyWrite = server.external.backend === 'garage' ? 'put delete' : 'put';
      for (const [access, abilities] of Object.entries({
        Read: 'get list',
        Write: onlyWrite,
        ReadWrite: 'get list put delete',
      })) {
        await ring.grant(keys.accessKey, grant(access));
        assert.equal(await can(keys), abilities, access);
      }
      const other = await createBucket(backend);
      const refused = [
        ['GET', `/${other}?list-type=2`],
        ['PUT', `/${other}/object`, 'x'],
        ['DELETE', `/${bucket}`],
        ...(backend.settings.tags ? [['DELETE', `/${bucket}?tagging`]] : []),
        ...(backend.settings.policy ? [['DELETE', `/${bucket}?policy`]] : []),
      ];
      for (const call of refused) assert.equal(await clientWith(keys).status(...call), 403, call.join(' '));
      await ring.setEnabled(keys.accessKey, false, grant('ReadWrite'));
      assert.equal(await can(keys), '');
    });

    if (supports('grants by prefix'))
      test(`${kind} with a prefix stays under it`, needsReal, async () => {
        const { ring, grant, can } = await setUp(isServiceAccount);
        const keys = await ring.issue(grant('ReadWrite', 'é & $x/'), true);
        assert.deepEqual(
          [await can(keys, 'é & $x/'), await can(keys, 'other/'), await can(keys)],
          ['get list put delete', '', ''],
        );
        assert.deepEqual((await ring.read(keys.accessKey)).grants, grant('ReadWrite', 'é & $x/'));
      });
  }

  if (backend.assumeRole)
    test(
      'a temporary key ends with the key that made it, and stays ended when the ring gets another',
      needsReal,
      async () => {
        const { ring, grant } = await setUp(false);
        const [{ bucket }] = grant('ReadWrite');
        const keys = await ring.issue(grant('ReadWrite'), true);
        const {
          accessKey: accesskey,
          secretKey: secretkey,
          sessionToken: token,
        } = await backend.assumeRole(keys, 3600);
        const write = () =>
          s3Client(server.endpoint, { accesskey, secretkey, token }).status('PUT', `/${bucket}/object`, 'x');
        assert.equal(await write(), 200);
        await ring.remove(keys.accessKey);
        await ring.issue(grant('ReadWrite'), true);
        assert.equal(await write(), 403);
      },
    );

  if (supports('service accounts'))
    test("a service account without grants has its user's rights, and gets them back", needsReal, async () => {
      const { ring, grant, can } = await setUp(true);
      const keys = await ring.issue(undefined, true);
      for (const [grants, abilities] of [
        [grant('Read'), 'get list'],
        [undefined, 'get list put delete'],
      ]) {
        await ring.grant(keys.accessKey, grants);
        assert.deepEqual([await can(keys), (await ring.read(keys.accessKey)).grants], [abilities, grants]);
      }
    });
}

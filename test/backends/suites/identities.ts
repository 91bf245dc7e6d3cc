import assert from 'node:assert/strict';
import { test } from 'node:test';
import { anonymousPolicy } from '../../../s3-documents/anonymous.ts';
import { canonicalPolicy } from '../../../s3-documents/policy.ts';
import { allow, newSecret, unique } from '../../support/manifests.ts';
import { s3Client } from '../../support/s3.ts';
import { createBucket, failsWith } from './buckets.ts';

/** What a backend must do if it has users and policies. */
export function identitySuite(server, backend, isFake) {
  const needsReal = { skip: isFake && 'the fake does not evaluate policies' };
  const newBucket = () => createBucket(backend);

  test('a policy with NotAction reads back or is refused, and the others can still be listed', async () => {
    const Statement = [{ Effect: 'Allow', NotAction: ['s3:DeleteObject'], Resource: ['arn:aws:s3:::data/*'] }];
    const refusal = await backend.identities.writePolicy('all-but', { Statement }).catch((error) => error);
    assert.equal(refusal?.reason, server.external.backend === 'minio' ? 'Unsupported' : undefined);
    assert.equal((await backend.identities.listPolicies()).has('all-but'), !refusal);
  });

  test('policies read back with the same meaning, however they were spelt', async () => {
    const name = await newBucket();
    const Condition = { IpAddress: { 'aws:SourceIp': '10.0.0.0/8' }, Bool: { 'aws:SecureTransport': true } };
    const bucketPolicy = {
      Statement: {
        Sid: 'x',
        Effect: 'Allow',
        Principal: '*',
        Action: 's3:GetObject',
        Resource: `arn:aws:s3:::${name}/*`,
        Condition,
      },
    };
    await backend.settings.policy.write(name, bucketPolicy);
    assert.deepEqual(canonicalPolicy(await backend.settings.policy.read(name)), canonicalPolicy(bucketPolicy));
    const Statement = [
      { Effect: 'Allow', Action: ['s3:PutObject', 's3:GetObject'], Resource: '*' },
      {
        Effect: 'Deny',
        Action: 's3:ListBucket',
        Resource: 'arn:aws:s3:::a',
        Condition: { NumericGreaterThan: { 's3:max-keys': 10 }, StringLike: { 's3:prefix': ['b', 'a'] } },
      },
    ];
    for (const policy of ['plain', 'a&b+c=d', 'política-日本']) {
      assert.equal(await backend.identities.readPolicy(policy), undefined);
      await backend.identities.writePolicy(policy, { Statement });
      assert.deepEqual(canonicalPolicy(await backend.identities.readPolicy(policy)), canonicalPolicy({ Statement }));
    }
  });

  test('every type of condition reads back with the same meaning', async () => {
    const conditions = [
      { IpAddress: { 'aws:SourceIp': ['192.0.2.1', '203.0.113.7/24', '2001:DB8::1'] } },
      { NotIpAddress: { 'aws:SourceIp': '::ffff:192.0.2.1' }, StringEquals: {} },
      { 'ForAnyValue:IpAddress': { 'aws:SourceIp': '192.0.2.1' } },
      { DateLessThan: { 'aws:CurrentTime': '2030-01-01T02:00:00.5+02:00' } },
      { DateGreaterThan: { 'aws:CurrentTime': '2020-01-01' } },
      { Bool: { 'aws:SecureTransport': 'True' }, Null: { 's3:prefix': 'FALSE' } },
      { NumericLessThan: { 's3:max-keys': '010' }, BinaryEquals: { 's3:prefix': 'YQ==' } },
      { StringEqualsIgnoreCase: { 's3:prefix': 'Logs/' }, 'ForAnyValue:StringLike': { 's3:prefix': 'L*' } },
    ];
    for (const Condition of conditions) {
      const policy = { Statement: { ...allow(['s3:ListBucket']).Statement[0], Condition } };
      await backend.identities.writePolicy('conditional', policy);
      assert.deepEqual(canonicalPolicy(await backend.identities.readPolicy('conditional')), canonicalPolicy(policy));
    }
  });

  test('the built-in policies are as the table has them', async () => {
    const found = await backend.identities.listPolicies();
    for (const [name, policy] of backend.capabilities.builtInPolicies)
      assert.deepEqual(canonicalPolicy(found.get(name)), canonicalPolicy(policy), name);
  });

  test('a user is made, rotated, given exact policies and removed', async () => {
    const { identities } = backend;
    const [keys, policy] = [{ accessKey: unique('a&b+c@d'), secretKey: `${newSecret()}&+/"é` }, unique('p&+')];
    assert.equal(await identities.readUser(keys.accessKey), undefined);
    assert.equal(await identities.keyWorks(keys), false);
    await identities.writeUser(keys);
    await identities.writePolicy(policy, allow(['s3:GetObject']));
    await identities.attachPolicies(keys.accessKey, [policy, 'readonly']);
    await failsWith(identities.attachPolicies(keys.accessKey, ['missing']), 'transient', 'WaitingForPolicy');
    await failsWith(identities.removePolicy(policy), 'permanent', 'InUse');

    const rotated = { ...keys, secretKey: newSecret() };
    assert.deepEqual([await identities.keyWorks(keys), await identities.keyWorks(rotated)], [true, false]);
    await identities.writeUser(rotated);
    assert.deepEqual([await identities.keyWorks(keys), await identities.keyWorks(rotated)], [false, true]);
    assert.deepEqual((await identities.listUsers()).get(keys.accessKey), {
      enabled: true,
      policies: [policy, 'readonly'],
    });
    await identities.attachPolicies(keys.accessKey, []);
    assert.deepEqual(await identities.readUser(keys.accessKey), { enabled: true, policies: [] });
    await identities.removeUser(keys.accessKey);
    assert.equal(await identities.readUser(keys.accessKey), undefined);
  });

  test("a disabled user's policies are changed, and it stays disabled", async () => {
    const { identities } = backend;
    const keys = { accessKey: unique('a&b+c@d'), secretKey: newSecret() };
    await identities.writeUser(keys, false);
    for (const policies of [['readonly', 'writeonly'], ['readonly'], []]) {
      await identities.attachPolicies(keys.accessKey, policies);
      assert.deepEqual(await identities.readUser(keys.accessKey), { enabled: false, policies });
    }
    await failsWith(identities.attachPolicies(keys.accessKey, ['missing']), 'transient', 'WaitingForPolicy');
    await identities.setUserEnabled(keys.accessKey, true);
    assert.deepEqual(await identities.readUser(keys.accessKey), { enabled: true, policies: [] });
    const client = s3Client(server.endpoint, { accesskey: keys.accessKey, secretkey: keys.secretKey });
    if (!isFake) assert.equal(await client.status('PUT', `/${await newBucket()}/object`, 'text'), 403);
    await identities.removeUser(keys.accessKey);
  });

  test('a generated key that was given more is repaired, and keeps its secret', async () => {
    const [ring, { identities, groups }] = [backend.keyring({ name: unique('tnt.a.ring') }), backend];
    const { accessKey, secretKey } = await ring.issue([], true);
    const widenings = [
      () => identities.attachPolicies(accessKey, [ring.name, 'readwrite']),
      () => identities.writePolicy(ring.name, allow(['s3:*'])),
      () => groups.setMembership('admins', [accessKey], true),
    ];
    for (const widen of widenings) {
      await widen();
      assert.equal((await ring.read(accessKey)).hasOtherRights, true);
      await ring.grant(accessKey, []);
      const { hasOtherRights, hasSecret } = await ring.read(accessKey, secretKey);
      assert.deepEqual([hasOtherRights, hasSecret], [false, true]);
    }
  });

  test('a group is made empty, given members and policies, switched off and removed', async () => {
    const [{ groups, identities }, name, accessKey] = [backend, unique('g&+é'), unique('member')];
    await identities.writeUser({ accessKey, secretKey: newSecret() });
    assert.equal(await groups.read(name), undefined);
    await groups.create(name);
    await groups.setEnabled(name, false);
    await groups.attachPolicies(name, ['readonly']);
    await groups.setMembership(name, [accessKey], true);
    assert.deepEqual(await groups.read(name), { enabled: false, members: [accessKey], policies: ['readonly'] });
    assert.ok((await groups.list()).includes(name));
    await assert.rejects(groups.remove(name));
    await groups.attachPolicies(name, []);
    await groups.setMembership(name, [accessKey], false);
    assert.deepEqual(await groups.read(name), { enabled: false, members: [], policies: [] });
    await groups.remove(name);
    assert.equal(await groups.read(name), undefined);
  });

  const levels = { Private: [], Download: ['get', 'list'], Upload: ['put'], Public: ['get', 'list', 'put', 'delete'] };
  for (const [level, allowed] of Object.entries(levels)) {
    test(`anonymous: ${level} allows exactly: ${allowed.join(', ') || 'nothing'}`, needsReal, async () => {
      const [name, anyone] = [await newBucket(), s3Client(server.endpoint)];
      await server.s3.write(`/${name}/object`, 'data');
      if (level !== 'Private') await backend.settings.policy.write(name, anonymousPolicy(level, name));
      const calls = {
        get: ['GET', `/${name}/object`],
        list: ['GET', `/${name}?list-type=2`],
        put: ['PUT', `/${name}/new`, 'x'],
        delete: ['DELETE', `/${name}/object`],
      };
      const worked = [];
      for (const [verb, call] of Object.entries(calls)) if ((await anyone.status(...call)) < 300) worked.push(verb);
      assert.deepEqual(worked, allowed);
    });
  }
}

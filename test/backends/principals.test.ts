// Whether a policy is open to anyone, as we judge it and as each server does.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { allowsAnyone } from '../../access/principals.ts';
import { stopAll } from '../support/processes.ts';
import { s3Client } from '../support/s3.ts';
import { startMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';

after(stopAll);

const PATTERNS = ['*', '**', '***', '?', '*?', '?*', '??', '?ana', '*?ana', '', ' *', '${aws:username}'];
const CLOSED = ['ana', 'ana*', '*ana', 'an?', '*a*', 'arn:aws:iam::*:root', 'arn:aws:iam:::user/*'];
const PRINCIPALS = [
  ...[...PATTERNS, ...CLOSED].map((name) => ({ Principal: { AWS: [name] } })),
  ...[
    '*',
    '**',
    ['*'],
    { AWS: '*' },
    { aws: '*' },
    { AWS: ['ana', '*'] },
    { Service: '*' },
    { Federated: '*' },
    {},
  ].map((Principal) => ({ Principal })),
  { NotPrincipal: { AWS: ['ana'] } },
  {},
];

const policyFor = (principal) => ({
  Version: '2012-10-17',
  Statement: [{ Effect: 'Allow', ...principal, Action: ['s3:GetObject'], Resource: ['arn:aws:s3:::data/*'] }],
});

test('a policy that names someone is not open', () => {
  for (const name of CLOSED) assert.equal(allowsAnyone(policyFor({ Principal: { AWS: [name] } })), false, name);
});

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  test(`whatever ${title} opens to unsigned requests counts as open`, { skip }, async (t) => {
    const { s3, endpoint } = await start();
    await s3.write('/data');
    await s3.write('/data/object', 'text');
    const open = [];
    for (const principal of PRINCIPALS) {
      await s3.send('DELETE', '/data?policy');
      await s3.send('PUT', '/data?policy', JSON.stringify(policyFor(principal)));
      if ((await s3Client(endpoint).status('GET', '/data/object')) === 200) open.push(principal);
    }
    t.diagnostic(JSON.stringify(open));
    assert.ok(open.some(({ Principal }) => Principal?.AWS?.[0] === '**'));
    assert.deepEqual(
      open.filter((principal) => !allowsAnyone(policyFor(principal))),
      [],
    );
  });
}

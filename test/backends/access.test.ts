// What `audit --bucket` says, against real requests under seeded random policies. AUDIT_SEEDS sets how many.
import { newSweepingRights } from '../../access/sweeping-rights.ts';
import { asServerReads } from '../../backends/contract/capabilities.ts';
import { allowsAnyone } from '../../access/principals.ts';
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { EVERYTHING, inBulk } from '../../backends/contract/bulk.ts';
import { accessTo } from '../../audit/bucket-access.ts';
import { readBucket } from '../../access/buckets.ts';
import { Declared } from '../../audit/checks/declared.ts';
import { newSecret } from '../support/manifests.ts';
import { stopAll } from '../support/processes.ts';
import { seededRandom } from '../support/random.ts';
import { s3Client } from '../support/s3.ts';
import { backendFor, startGarage, startMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';

after(stopAll);

const SEEDS = Number(process.env.AUDIT_SEEDS ?? 12);
const ACTIONS = [
  ...['*', '*', 'GetObject', 'GetObject', 'PutObject', 'PutObject', 'DeleteObject', 'DeleteObject'],
  ...['GetObjectVersion', 'DeleteObjectVersion', 'ListBucket', 'ListBucketVersions', 'Get*', '*Object'],
]
  .map((action) => `s3:${action}`)
  .concat('*');
const CONDITIONS = [
  { IpAddress: { 'aws:SourceIp': '127.0.0.0/8' } },
  { NotIpAddress: { 'aws:SourceIp': '127.0.0.0/8' } },
  { Bool: { 'aws:SecureTransport': 'true' } },
  { StringLike: { 's3:prefix': 'a/*' } },
];

function randomPolicy({ pick, chance }, bucket, principals) {
  const resources = [
    ...[`${bucket}/*`, `${bucket}/*`, `${bucket}/*`, bucket, `${bucket}/a/*`, `${bucket}/x`, `${bucket}/?`],
    ...[`${bucket}/home/\${aws:username}/*`, `${bucket}/*/x`],
    ...(principals
      ? []
      : ['*', '*', '*/*', `${bucket}*`, `*${bucket.slice(1)}`, `${bucket}?`, 'other/*', '${aws:username}/*']),
  ].map((resource) => `arn:aws:s3:::${resource}`);
  const some = (choices) => [...new Set([pick(choices), pick(choices), ...(chance(0.5) ? [pick(choices)] : [])])];
  const statement = (Effect) => ({
    Effect,
    Principal: principals && { AWS: [pick(principals)] },
    [chance(0.1) ? 'NotAction' : 'Action']: Effect === 'Allow' ? some(ACTIONS) : [pick(ACTIONS)],
    [chance(0.05) ? 'NotResource' : 'Resource']: Effect === 'Allow' ? some(resources) : [pick(resources)],
    Condition: chance(0.15) ? pick(CONDITIONS) : undefined,
  });
  const effects = ['Allow', ...(chance(0.4) ? ['Allow'] : []), ...(chance(0.4) ? ['Deny'] : [])];
  return { Version: '2012-10-17', Statement: effects.map(statement) };
}

/** Servers refuse many of them. */
async function untilTaken(write) {
  for (let tries = 1; ; tries++) {
    try {
      return await write();
    } catch (error) {
      if (tries > 50) throw error;
    }
  }
}

/** Resolves to the keys, by name. */
async function withPolicies(server, backend, random, bucket) {
  const { identities, groups, settings } = backend;
  const { chance, pick } = random;
  const names = (stem, count) => Array.from({ length: count }, (_, index) => `${bucket}-${stem}${index}`);
  const [policies, users, keys] = [names('p', 4), names('u', 3), new Map()];
  const anyPolicies = () => policies.filter(() => chance(0.35));
  await settings.versioning.write(bucket, {});
  for (const name of policies) await untilTaken(() => identities.writePolicy(name, randomPolicy(random, bucket)));
  for (const accessKey of users) {
    keys.set(accessKey, { accessKey, secretKey: newSecret() });
    await identities.writeUser(keys.get(accessKey));
    await identities.attachPolicies(accessKey, [pick(policies), ...anyPolicies()]);
  }
  const groupNames = names('g', 2);
  for (const group of groupNames) {
    await groups.setMembership(group, [pick(users)], true);
    await groups.attachPolicies(group, [pick(policies)]);
  }
  for (const accessKey of names('s', 3)) {
    const ring = backend.keyring({ name: 'by-hand' }, chance(0.25) ? server.keys.accesskey : pick(users));
    keys.set(accessKey, { accessKey, secretKey: newSecret() });
    await untilTaken(() =>
      ring.bring(keys.get(accessKey), chance(0.7) ? [{ policy: randomPolicy(random, bucket) }] : undefined),
    );
  }
  if (chance(0.2)) await groups.setEnabled(pick(groupNames), false);
  if (chance(0.2)) await identities.setUserEnabled(pick(users), false);
  const principals = ['*', '*', ...keys.keys(), `${bucket}-u*`];
  const setPolicy = () =>
    chance(0.6) && untilTaken(() => settings.policy.write(bucket, randomPolicy(random, bucket, principals)));
  return { keys, owner: server.s3, last: setPolicy };
}

async function withGrants(server, backend, { chance }, bucket) {
  const { id: bucketId } = await backend.buckets.findByName(bucket);
  const keyWith = async (permissions) => {
    const { accessKeyId, secretAccessKey } = await server.call('CreateKey', { name: bucket });
    await server.call('AllowBucketKey', { bucketId, accessKeyId, permissions });
    return [accessKeyId, { accessKey: accessKeyId, secretKey: secretAccessKey }];
  };
  const [, owner] = await keyWith({ read: true, write: true, owner: false });
  const keys = new Map();
  for (let count = 0; count < 3; count++) {
    const [id, key] = await keyWith({ read: chance(0.5), write: chance(0.5), owner: chance(0.2) });
    if (chance(0.2)) await server.call(`UpdateKey?id=${id}`, { expiration: '2001-01-01T00:00:00Z' });
    keys.set(id, key);
  }
  return { keys, owner: clientOf(server, backend, owner) };
}

const clientOf = ({ endpoint }, { region }, key) =>
  s3Client(endpoint, key && { accesskey: key.accessKey, secretkey: key.secretKey }, region);

/** For each ability, what the plain requests and the others came to. Deletes, which would spoil the reads, come later. */
async function tryAll(client, bucket, versions) {
  const works = async (...request) => (await client.status(...request)) < 300;
  const results = { read: [[], []], write: [[], []], delete: [[], []] };
  for (const prefix of ['', 'a/'])
    for (const list of ['list-type=2', 'versions'])
      results.read[1].push(await works('GET', `/${bucket}?${list}&prefix=${prefix}`));
  for (const [key, [toRead, toDelete]] of versions) {
    const path = `/${bucket}/${key}`;
    results.write[0].push(await works('PUT', path, 'text'));
    results.read[0].push(await works('GET', path));
    if (toRead) results.read[1].push(await works('GET', `${path}?versionId=${toRead}`));
    if (toDelete) results.delete[1].push(await works('DELETE', `${path}?versionId=${toDelete}`));
  }
  return results;
}

async function tryDeleting(client, bucket, keys, results) {
  for (const key of keys) {
    results.delete[0].push((await client.status('DELETE', `/${bucket}/${key}`)) < 300);
    const { text } = await client.send(
      'POST',
      `/${bucket}?delete`,
      `<Delete><Object><Key>${key}</Key></Object></Delete>`,
    );
    results.delete[1].push(text.includes('<Deleted>'));
  }
}

for (const [title, start, setUp, skip] of [
  ['MinIO', startMinio, withPolicies],
  ['RustFS', startRustfs, withPolicies, without('RUSTFS_BIN')],
  ['Garage', startGarage, withGrants],
])
  test(`${title} allows nothing of a "no", and every plain request of a "yes"`, { skip }, async (t) => {
    const server = await start();
    const backend = backendFor(server);
    const seen = { yes: 0, partly: 0, no: 0 };
    for (let seed = 0; seed < SEEDS; seed++) {
      const bucket = `data${seed}`;
      await backend.buckets.create({ name: bucket });
      const { keys, owner, last } = await setUp(server, backend, seededRandom(seed), bucket);
      const objects = ['x', 'a/x', `home/${bucket}-u0/x`];
      const versions = new Map();
      for (const key of objects) {
        const put = async () => (await owner.send('PUT', `/${bucket}/${key}`, 'text')).headers['x-amz-version-id'];
        const ids = [await put(), await put(), await put()];
        versions.set(key, last ? ids : []);
      }
      // On RustFS it binds root too, which could then not have written those.
      await last?.();
      const bulk = inBulk(backend, () => ({ ...EVERYTHING, buckets: 1 }));
      const found = await readBucket(bulk, bucket);
      const { access } = await accessTo(found, bulk, new Declared(bulk));

      const clients = new Map([...keys, ['anonymous']].map(([name, key]) => [name, clientOf(server, backend, key)]));
      const tried = new Map();
      for (const [name, client] of clients) tried.set(name, await tryAll(client, bucket, versions));
      for (const [name, client] of clients) await tryDeleting(client, bucket, objects, tried.get(name));
      const isPublic = Object.values(tried.get('anonymous')).flat(2).includes(true);
      assert.ok(!isPublic || allowsAnyone(found.policy), `seed ${seed}: it is public: ${JSON.stringify(found.policy)}`);
      for (const [name, results] of tried) {
        for (const [ability, [plain, others]] of Object.entries(results)) {
          const row = access.find((one) => one.name === name);
          const said = row?.[ability] ?? 'no';
          const about = `seed ${seed}: ${name} can ${ability}: ${said}, and the server says ${JSON.stringify([plain, others])}. ${row?.via}`;
          if (said === 'no') assert.ok(![...plain, ...others].includes(true), about);
          if (said === 'yes') assert.ok(!plain.includes(false), about);
          seen[said]++;
        }
      }
    }
    t.diagnostic(JSON.stringify(seen));
    assert.ok(seen.yes > SEEDS && seen.no > SEEDS, JSON.stringify(seen));
    await server.stop();
  });

const WIDE_ACTIONS = [
  '*',
  '**',
  '*:*',
  'a*',
  's3:*',
  's3:**',
  'S3:*',
  's3:?*',
  's3*',
  'admin:*',
  'Admin:*',
  'admin:List*',
  'admin:ListUsers',
  's3:GetObject',
];
const WIDE_RESOURCES = ['*', '**', '*/*', '?*', '???*', '*/x', 'data', 'data/*', 'data*', '${aws:username}/*'];

/** Each spelling of an action and of a resource, with their negations. */
function wideStatements() {
  const arn = (resource) => [`arn:aws:s3:::${resource}`];
  return [
    ...WIDE_ACTIONS.flatMap((action) =>
      ['*', 'data/*'].map((resource) => ({ Action: [action], Resource: arn(resource) })),
    ),
    ...WIDE_RESOURCES.map((resource) => ({ Action: ['s3:GetObject'], Resource: arn(resource) })),
    ...['s3:PutObject', 's3:*', 'admin:*'].flatMap((action) =>
      [{ Resource: arn('*') }, { Resource: arn('data/*') }, { NotResource: arn('data/*') }, {}].map((where) => ({
        NotAction: [action],
        ...where,
      })),
    ),
    { Action: ['s3:GetObject'], NotResource: arn('data/*') },
    { Action: ['s3:GetObject'], Resource: ['arn:*'] },
    { Action: ['s3:GetObject'] },
    { Action: ['s3:*'], Resource: ['*'], Condition: CONDITIONS[0] },
  ];
}

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
])
  test(`plan names each sweeping right that a policy gives on ${title}`, { skip }, async (t) => {
    const server = await start();
    const backend = backendFor(server);
    for (const path of ['/data', '/data/x', '/unnamed', '/unnamed/x'])
      await server.s3.write(path, path.endsWith('x') ? 'text' : undefined);
    const key = { accessKey: 'app', secretKey: newSecret() };
    await backend.identities.writeUser(key);
    const client = clientOf(server, backend, key);
    const works = async (...request) => (await client.status(...request)) < 300;
    const [given, missed] = [new Set(), []];
    for (const [index, statement] of wideStatements().entries()) {
      const policy = { Version: '2012-10-17', Statement: [{ Effect: 'Allow', ...statement }] };
      const isTaken = await backend.identities.writePolicy(`p${index}`, policy).then(
        () => true,
        () => false,
      );
      if (!isTaken) continue;
      await backend.identities.attachPolicies('app', [`p${index}`]);
      const real = {
        'admin rights': await works('GET', `/${title.toLowerCase()}/admin/v3/list-users`),
        'every S3 action': (await works('GET', '/data/x')) && (await works('DELETE', '/data/none')),
        'access to every bucket': await works('GET', '/unnamed/x'),
      };
      const named = newSweepingRights(undefined, asServerReads(policy, backend.capabilities));
      for (const right of Object.keys(real).filter((one) => real[one])) {
        given.add(right);
        if (!named.includes(right)) missed.push(`${JSON.stringify(statement)} gives ${right}`);
      }
    }
    t.diagnostic([...given].join(', '));
    assert.deepEqual(missed, []);
    assert.equal(given.size, 3);
    await server.stop();
  });

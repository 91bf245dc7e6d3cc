// Seeded random policies, and the same real requests on both servers.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { allow, newKeys } from '../support/manifests.ts';
import { migration } from '../support/migration.ts';
import { stopAll } from '../support/processes.ts';
import { seededRandom } from '../support/random.ts';
import { s3Client } from '../support/s3.ts';
import { backendFor, startGarage, startMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';
import { triedRights } from '../support/tried-rights.ts';

after(stopAll);

const SEED = Number(process.env.SEED ?? 1);
const ON_OBJECTS = [
  'GetObject',
  'GetObjectVersion',
  'PutObject',
  'DeleteObject',
  'DeleteObjectVersion',
  'GetObjectTagging',
];
const ON_BUCKETS = ['ListBucket', 'ListBucketVersions'];
const BUCKETS = ['data-a', 'data-b', 'data-c', 'data-d'];
const KEYS = ['in/object', 'out/object'];

function policyBy(random, bucket) {
  const statement = (Effect) => {
    const isOnBucket = random.chance(0.3);
    const arn = `arn:aws:s3:::${bucket ?? random.pick(['data-a', 'data-b', 'data*'])}`;
    const actions = (isOnBucket ? ON_BUCKETS : ON_OBJECTS).filter(() => random.chance(Effect === 'Allow' ? 0.5 : 0.2));
    return {
      Effect,
      ...(bucket && { Principal: { AWS: ['*'] } }),
      Action: (actions.length > 0 ? actions : [isOnBucket ? 'ListBucket' : 'GetObject']).map((name) => `s3:${name}`),
      Resource: [isOnBucket ? arn : arn + random.pick(['/*', '/*', '/in/*'])],
    };
  };
  return { Version: '2012-10-17', Statement: ['Allow', 'Allow', random.pick(['Allow', 'Deny'])].map(statement) };
}

/** Resolves to each caller's keys, and the names by which a loss may speak of it. */
async function fill(server, random) {
  const { identities, settings } = backendFor(server);
  for (const bucket of BUCKETS) {
    await server.s3.write(`/${bucket}`);
    await settings.versioning.write(bucket, {});
    for (const key of [...KEYS, ...KEYS]) await server.s3.write(`/${bucket}/${key}`, 'text');
  }
  for (const bucket of BUCKETS.slice(2)) await settings.policy.write(bucket, policyBy(random, bucket));
  const names = Array.from({ length: 8 }, (_, index) => `p${index}`);
  for (const name of names) await identities.writePolicy(name, policyBy(random));
  if (server.external.backend === 'minio')
    await identities.writePolicy('p0', allow(['s3:Get*', 's3:List*', 's3:PutLifecycleConfiguration']));
  const callers = [{ causes: [] }];
  for (let index = 0; index < 8; index++) {
    const keys = newKeys(`user${index}`);
    const policies = [['readonly'], ['p0']][index] ?? [...new Set([random.pick(names), random.pick(names)])];
    await identities.writeUser({ accessKey: keys.accesskey, secretKey: keys.secretkey });
    await identities.attachPolicies(keys.accesskey, policies);
    callers.push({ keys, causes: policies.map((name) => `policy ${name}`) });
  }
  const { keys, causes } = callers.at(-1);
  await server.mc('admin', 'group', 'add', 's', 'closed', keys.accesskey);
  await server.mc('admin', 'group', 'disable', 's', 'closed');
  causes.push(`key ${keys.accesskey}`);
  return callers;
}

/** By right, the words of a loss that explains it. */
const WORDS = { listVersions: /listing versions|list of old versions/, delete: /deleting/ };

for (const [title, startSource, startDestination] of [
  ['MinIO to RustFS', startMinio, startRustfs],
  ['RustFS to MinIO', startRustfs, startMinio],
]) {
  test(
    `from ${title}, each caller can do what it could, unless a loss names it`,
    { skip: without('RUSTFS_BIN') },
    async (t) => {
      t.after(stopAll);
      const [source, destination] = await Promise.all([startSource(), startDestination()]);
      const callers = await fill(source, seededRandom(SEED));
      const moving = migration(source, destination, '--accept-loss', 'policies,keys');
      const losses = (await moving.run('--dry-run')).stdout.split('\n');
      await moving.must();
      const unnamed = [];
      for (const bucket of BUCKETS) {
        for (const key of KEYS) {
          const [, id] = /.*<VersionId>(.*?)</s.exec(await source.s3.read(`/${bucket}?versions&prefix=${key}`));
          for (const { keys, causes } of callers) {
            const [was, is] = [
              await triedRights(s3Client(source.endpoint, keys), bucket, key, id),
              await triedRights(
                s3Client(destination.endpoint, keys && moving.keysFor(keys.accesskey)),
                bucket,
                key,
                id,
              ),
            ];
            const own = [...causes, `bucket ${bucket}`, ...(keys ? ['policy denied-by'] : [])];
            const isNamed = (words) =>
              losses.some((line) => words.test(line) && own.some((cause) => line.includes(cause)));
            // A key loses nothing that way: it can do the same unsigned.
            const anyone = keys ? await triedRights(s3Client(source.endpoint), bucket, key, id) : [];
            const isExplained = (right) => isNamed(WORDS[right] ?? (right.startsWith('delete') ? WORDS.delete : /^$/));
            const less = was.filter(
              (right) =>
                !is.includes(right) && !isExplained(right) && !(anyone.includes(right) && isNamed(/has signed/)),
            );
            const more = is.filter(
              (right) =>
                !was.includes(right) &&
                !anyone.includes(right) &&
                !(right === 'listVersions' && isNamed(/list of old versions/)),
            );
            if (less.length + more.length > 0)
              unnamed.push(`${causes} on ${bucket}/${key}: less ${less}; more ${more}`);
          }
        }
      }
      assert.deepEqual(
        unnamed,
        [],
        `seed ${SEED}:\n${unnamed.join('\n')}\n${losses.filter((line) => line.includes('polic')).join('\n')}`,
      );
    },
  );
}

test('from MinIO to Garage, grants give no key more than its policies did, and a loss names the rest', async (t) => {
  t.after(stopAll);
  const [source, destination] = await Promise.all([startMinio(), startGarage()]);
  const callers = await fill(source, seededRandom(SEED));
  const { identities } = backendFor(source);
  const [reads, [noVersions]] = [allow(['s3:GetObject', 's3:ListBucket']), allow(['s3:GetObjectVersion']).Statement];
  await identities.writePolicy('no-versions', {
    ...reads,
    Statement: [...reads.Statement, { ...noVersions, Effect: 'Deny' }],
  });
  await identities.attachPolicies(callers[1].keys.accesskey, ['no-versions']);
  const moving = migration(source, destination, '--accept-loss', 'policies,keys,versions,settings,metadata');
  const losses = (await moving.run('--dry-run')).stdout.split('\n');
  await moving.must();
  const plain = async (client, bucket, key) =>
    (await triedRights(client, bucket, key, 'null')).filter((right) =>
      ['get', 'list', 'put', 'delete'].includes(right),
    );
  const [wrong, kept] = [[], []];
  for (const { keys } of callers.slice(1)) {
    const moved = moving.keysFor(keys.accesskey);
    for (const [bucket, key] of BUCKETS.slice(0, 2).flatMap((name) => KEYS.map((one) => [name, one]))) {
      const was = await plain(s3Client(source.endpoint, keys), bucket, key);
      const is = moved ? await plain(s3Client(destination.endpoint, moved, 'garage'), bucket, key) : [];
      const isNamed = losses.some((line) => line.includes(`key ${keys.accesskey}:`) && line.includes(`on ${bucket}`));
      if (is.some((right) => !was.includes(right)) || (is.length < was.length && !isNamed))
        wrong.push(`${keys.accesskey} on ${bucket}/${key}: had ${was}, has ${is}`);
      kept.push(...is);
    }
  }
  assert.deepEqual(wrong, [], `seed ${SEED}:\n${wrong.join('\n')}\n${losses.join('\n')}`);
  assert.ok(kept.length > 0);
});

import assert from 'node:assert/strict';
import { load, loadAll } from 'js-yaml';
import { asStream, MARKER, secret } from './manifests.ts';
import { tenantry, tempDir } from './processes.ts';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

export async function importFrom({ external: { backend, endpoint, adminEndpoint }, keys }, more = []) {
  const env = {
    AWS_ACCESS_KEY_ID: keys.accesskey,
    AWS_SECRET_ACCESS_KEY: keys.secretkey,
    GARAGE_ADMIN_TOKEN: keys.token,
  };
  const { code, stdout, stderr } = await tenantry(
    [
      'import',
      '--backend',
      backend,
      '--endpoint',
      endpoint,
      ...(adminEndpoint ? ['--admin-endpoint', adminEndpoint] : []),
      ...more,
    ],
    { env },
  );
  assert.deepEqual([code, stdout.includes(MARKER)], [0, false], stderr);
  return stdout;
}

function runnerFor(tenant, secrets) {
  return (args, { external, keys }) => {
    const all = [
      secret(undefined, 'imported-root', keys),
      ...secrets,
      { ...tenant, spec: { ...tenant.spec, external } },
    ];
    return tenantry([...args, '-'], { input: asStream(all) });
  };
}

/**
 * Imports `source`, where the root Secret alone finds nothing to change. Then copies it to `empty`, with the keys that the
 * server gives, and `remote` for its tiers and replicas. Gives a function that plans against `source`.
 */
export async function roundTrip(source, empty, remote, beforeApply) {
  const text = await importFrom(source);
  const plain = load(text);
  assert.equal(text.match(/^ +credsSecret:/gm).length, 1, text);
  assert.match((await runnerFor(plain, [])(['plan'], source)).stdout, /^No changes/m);
  if (source.writes) assert.deepEqual(source.writes(), []);
  assert.match((await runnerFor(plain, [])(['apply'], source)).stdout, /^No changes/m);

  const file = join(tempDir(), 'keys.yaml');
  const tenant = load(await importFrom(source, ['--secrets-out', file]));
  assert.equal(statSync(file).mode & 0o777, 0o600);
  const { tiers = [], buckets } = tenant.spec;
  for (const user of [
    ...tiers,
    ...buckets.flatMap(({ replication = [] }) => replication.map(({ destination }) => destination)),
  ])
    user.credsSecret = { name: 'remote' };
  const run = runnerFor(tenant, [...loadAll(readFileSync(file, 'utf8')), secret(undefined, 'remote', remote ?? {})]);
  // No server shows a remote's key, so one that is new in the files is sent.
  const { items } = JSON.parse((await run(['plan', '-o', 'json'], source)).stdout);
  const fields = items.flatMap(({ changes }) => changes).filter(({ before, after }) => before ?? after);
  assert.deepEqual(
    fields.filter(({ before, after }) => JSON.stringify([before, after]) !== '[{},{}]'),
    [],
  );
  assert.equal((await run(['apply'], source)).code, 0);
  assert.match((await run(['plan'], source)).stdout, /^No changes/m);
  await beforeApply?.(() => run(['apply'], empty));
  const applied = await run(['apply'], empty);
  assert.equal(applied.code, 0, applied.stderr);
  // A setting that no key could read at the source is not pinned there.
  const comparable = (spec) => ({
    ...spec,
    external: undefined,
    buckets: spec.buckets.map((bucket) => ({ ...bucket, pinned: undefined })),
  });
  assert.deepEqual(comparable(load(await importFrom(empty)).spec), comparable(plain.spec));
  return {
    text,
    run,
    spec: plain.spec,
    changes: async () =>
      JSON.parse((await run(['plan', '-o', 'json'], source)).stdout)
        .items.filter(({ note }) => !note)
        .map(({ name, changes }) => ({ name, changes })),
  };
}

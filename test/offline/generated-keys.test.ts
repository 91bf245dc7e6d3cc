import assert from 'node:assert/strict';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { loadAll } from 'js-yaml';
import { asStream, resource, secret, valuesOf } from '../support/manifests.ts';
import { stopAll, tempDir, tempFile, tenantry } from '../support/processes.ts';
import { startProxy } from '../support/programs/proxy.ts';
import { clientFrom } from '../support/s3.ts';
import { startGarage, startMinio } from '../support/programs/servers.ts';

after(stopAll);

for (const [title, start] of Object.entries({ MinIO: startMinio, Garage: startGarage })) {
  test(`on ${title}, apply keeps generated keys in a private file, and never replaces one by surprise`, async () => {
    const { external, keys } = await start();
    const [file, other] = [join(tempDir(), 'keys.yaml'), join(tempDir(), 'other.yaml')];
    const buckets = [{ name: 'logs', connectionSecret: { name: 'logs' } }];
    const tenant = resource('Tenant', undefined, 'prod', { external, credsSecret: { name: 'root' }, buckets });
    const key = resource('AccessKey', undefined, 'audit', {
      storeRef: { name: 'prod' },
      grants: [{ bucket: 'logs', access: 'Read' }],
    });
    let printed = '';
    const run = async (...args) => {
      const result = await tenantry([...args, '-'], {
        input: asStream([secret(undefined, 'root', keys), tenant, key]),
      });
      printed += result.stdout + result.stderr;
      return `${result.code} ${result.stdout}${result.stderr}`;
    };
    const secretsIn = (path) => loadAll(readFileSync(path, 'utf8')).map(valuesOf);

    assert.match(await run('apply'), /^1 .*pass --secrets-out/);
    assert.match(
      await run('apply', '--secrets-out', tempFile('tenant.yaml', asStream([tenant]))),
      /^1 .*would be overwritten/,
    );
    assert.match(await run('plan', '--secrets-out', file), /^2 [^]*\+ Secret audit: \["logs: Read"\]/);
    const forwarded = await startProxy(external.endpoint);
    assert.match(await run('apply', '--secrets-out', file, '--endpoint', forwarded.url), /^0 /);
    assert.equal(statSync(file).mode & 0o777, 0o600);
    const [audit, logs] = secretsIn(file);
    assert.equal(audit.AWS_ENDPOINT_URL, external.endpoint);
    await clientFrom(logs).write('/logs/object', 'text');
    const abilities = async (values) => [
      await clientFrom(values).status('GET', '/logs/object'),
      await clientFrom(values).status('PUT', '/logs/object', 'x'),
    ];
    assert.deepEqual(await abilities(audit), [200, 403]);

    // As on a new machine: the Secrets come with the manifests, or not at all.
    assert.match(await run('apply', '--secrets-out', other, file), /^0 No changes/);
    assert.match(await run('apply', '--secrets-out', other), /^1 [^]*supply that Secret, or pass --replace-keys/);

    key.metadata.annotations = { 'tenantry.dev/rotate': '1' };
    assert.match(await run('apply', '--secrets-out', file), /^0 [^]*with a key to replace/);
    assert.match(await run('plan', '--secrets-out', file), /^0 No changes/);
    const [rotated] = secretsIn(file);
    assert.deepEqual(
      [await abilities(audit), await abilities(rotated)],
      [
        [200, 403],
        [200, 403],
      ],
    );
    assert.match(await run('apply', '--secrets-out', other, '--replace-keys'), /^0 /);
    assert.deepEqual(
      [await abilities(rotated), await abilities(secretsIn(other)[0])],
      [
        [403, 403],
        [200, 403],
      ],
    );
    for (const values of [audit, logs, rotated, ...secretsIn(other)])
      assert.ok(!printed.includes(values.AWS_SECRET_ACCESS_KEY));
  });
}

import assert from 'node:assert/strict';
import { load } from 'js-yaml';
import { asStream, MARKER, secret } from './manifests.ts';
import { tenantry } from './processes.ts';

export async function importFrom({ external: { backend, endpoint, adminEndpoint }, keys }) {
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
    ],
    { env },
  );
  assert.deepEqual([code, stdout.includes(MARKER)], [0, false], stderr);
  return stdout;
}

/** Imports `source`, finds nothing to change there, copies it to `empty`, and gives a function that plans against `source`. */
export async function roundTrip(source, empty, supply, beforeApply) {
  const text = await importFrom(source);
  const tenant = load(text);
  const secrets = typeof supply === 'function' ? supply(tenant.spec) : supply;
  const run = (args, { external, keys }) => {
    const supplied = Object.entries({ 'imported-root': keys, ...secrets }).map(([name, values]) =>
      secret(undefined, name, values),
    );
    return tenantry([...args, '-'], {
      input: asStream([...supplied, { ...tenant, spec: { ...tenant.spec, external } }]),
    });
  };
  for (const name of Object.keys(secrets)) assert.ok(text.includes(`#   ${name}: `), name);
  assert.match((await run(['plan'], source)).stdout, /^No changes/m);
  await beforeApply?.(() => run(['apply'], empty));
  const applied = await run(['apply'], empty);
  assert.equal(applied.code, 0, applied.stderr);
  assert.deepEqual(
    { ...load(await importFrom(empty)).spec, external: undefined },
    { ...tenant.spec, external: undefined },
  );
  return {
    text,
    run,
    spec: tenant.spec,
    changes: async () =>
      JSON.parse((await run(['plan', '-o', 'json'], source)).stdout)
        .items.filter(({ note }) => !note)
        .map(({ name, changes }) => ({
          name,
          changes,
        })),
  };
}

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SERVER_KINDS } from '../../../backends/connect.ts';
import { describeVersions, versionCondition } from '../../../engine/store/server-version.ts';
import { backendFor } from '../../support/programs/servers.ts';

/** The backend and what its servers say → the store's serverVersion, and VersionTested. */
const CASES = [
  ['rustfs', ['@1.0.1'], '1.0.1', 'True Reconciled'],
  ['rustfs', ['2026-09-16T10:00:00+08:00@1.0.0', '@1.0.1'], '1.0.0, 1.0.1', 'True Reconciled'],
  ['rustfs', ['2026-08-01T00:00:00Z@1.0.0-rc.3'], '1.0.0-rc.3', 'False OlderThanTested'],
  ['rustfs', ['@1.0.1', '@1.10.0'], '1.0.1, 1.10.0', 'False NewerThanTested'],
  ['rustfs', ['2026-08-23T04:24:48+08:00@20d12664'], '2026-08-23T04:24:48+08:00@20d12664', 'Unknown UnknownVersion'],
  ['minio', ['2024-02-06T21:36:22Z'], '2024-02-06', 'True Reconciled'],
  ['minio', ['2023-08-23T10-07-06Z'], '2023-08-23', 'False OlderThanTested'],
  ['minio', ['2025-10-15T17:29:55Z'], '2025-10-15', 'False NewerThanTested'],
  ['minio', [], undefined, 'Unknown UnknownVersion'],
  ['garage', ['cargo:2.0.0', 'v2.5.0'], '2.0.0, 2.5.0', 'True Reconciled'],
  ['garage', ['v3.0.0'], '3.0.0', 'False NewerThanTested'],
  ['garage', ['git:23647ad-modified'], 'git:23647ad-modified', 'Unknown UnknownVersion'],
];

for (const [kind, versions, ...expected] of CASES) {
  test(`${kind} at ${versions.join(' and ') || 'no version'} is ${expected[1]}`, () => {
    const { title, releases } = SERVER_KINDS[kind].capabilities;
    const { status, reason } = versionCondition(versions, title, releases);
    assert.deepEqual([describeVersions(versions, releases), `${status} ${reason}`], expected);
  });
}

test('Garage 1 is refused by its version', async () => {
  const unknown = { code: 'InvalidRequest', message: 'Bad request: Unknown API endpoint: GET /v2/GetClusterHealth' };
  const transport = async ({ path }) => {
    const [status, reply] = path === '/v1/status' ? [200, { garageVersion: 'cargo:1.3.0' }] : [400, unknown];
    return { status, headers: {}, body: Buffer.from(JSON.stringify(reply)) };
  };
  const external = { backend: 'garage', endpoint: 'http://s3.test', adminEndpoint: 'http://admin.test' };
  await assert.rejects(backendFor({ external, keys: { token: 'token' }, transport }).check(), {
    reason: 'Unsupported',
    message: /^the server is Garage 1\.3\.0, .* upgrade it to 2\.0/,
  });
});

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cors } from '../../../engine/kinds/bucket/settings/cors.ts';
import { s3Client } from '../../support/s3.ts';
import { backendFor } from '../../support/programs/servers.ts';
import { createBucket } from './buckets.ts';

const [A, B] = ['https://a.example.com', 'https://b.example.com'];
const rule = (allowedOrigins, more) => ({ allowedOrigins, allowedMethods: ['GET', 'PUT'], ...more });

/** What people write, and the origin and the header of a PUT that it is meant to allow. */
const MUST_WORK = {
  'two origins': [[rule([A, B])], B],
  'any origin beside one': [[rule(['*', A])], B],
  'an origin in capitals, with its usual port': [[rule(['https://B.example.com:443'])], B],
  'a header in capitals': [[rule([B], { allowedHeaders: ['Content-Type'] })], B, 'content-type'],
  'any header': [[rule([B], { allowedHeaders: ['*'] })], B, 'x-amz-date'],
};
const MAY_BE_REFUSED = {
  'any subdomain': [[rule(['https://*.example.com'])], B],
  'any port': [[rule(['http://localhost:*'])], 'http://localhost:3000'],
  'an origin with no scheme': [[rule(['b.example.com'])], B],
  'a pattern of headers': [[rule([B], { allowedHeaders: ['x-amz-*'] })], B, 'x-amz-date'],
  'a second rule for an origin': [[rule(['*'], { allowedMethods: ['GET'] }), rule([B])], B],
};

/** A rule that is not refused works in a browser, and one that is refused would not have. */
export function corsSuite(server, backend) {
  async function browserMayPut(bucket, origin, header) {
    const { status, headers } = await s3Client(server.endpoint).send('OPTIONS', `/${bucket}/upload`, undefined, {
      origin,
      'access-control-request-method': 'PUT',
      ...(header && { 'access-control-request-headers': header }),
    });
    const allowed = (what) => headers[`access-control-allow-${what}`] ?? '';
    return (
      status < 300 &&
      [origin, '*'].includes(allowed('origin')) &&
      allowed('methods').includes('PUT') &&
      (!header || allowed('headers') === '*' || allowed('headers').includes(header))
    );
  }

  for (const [title, [written, origin, header]] of Object.entries({ ...MUST_WORK, ...MAY_BE_REFUSED }))
    test(`CORS with ${title}: it works in a browser, or is refused`, { skip: server.whyNoPreflights }, async (t) => {
      const [bucket, rules] = [await createBucket(backend), cors.fromSpec({ cors: written }, { backend })];
      await backend.settings.cors.write(bucket, rules);
      // A new client, which does not wait for a write of its own to show.
      const { whyIdle } = backendFor(server).settings.cors;
      const refusal = await Promise.resolve()
        .then(() => cors.check(rules, backend.capabilities))
        .then(
          () => whyIdle?.(bucket, rules),
          (failure) => failure,
        );
      if (refusal) t.diagnostic(refusal.message);
      assert.equal(await browserMayPut(bucket, origin, header), !refusal);
      assert.equal(refusal?.severity, refusal && title in MAY_BE_REFUSED ? 'permanent' : undefined);
    });
}

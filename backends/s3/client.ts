import { createHash } from 'node:crypto';
import aws4 from 'aws4';
import type { ErrorRule } from '../../failures/server-errors.ts';
import { ApiClient, type Call, type Connection } from '../http/api-client.ts';
import type { HttpRequest } from '../http/transport.ts';

/** The signer would work this out again for each request. */
const SHA256_OF_NOTHING = createHash('sha256').digest('hex');

/** A name with a dot stays in the path, because no wildcard certificate covers it. */
function withBucketInHost(request: HttpRequest): HttpRequest {
  const [, bucket, rest = ''] = /^\/([a-z0-9][-a-z0-9]*)(?:\/|(?=\?|$))(.*)$/.exec(request.path) ?? [];
  return bucket ? { ...request, origin: request.origin.replace('//', `//${bucket}.`), path: `/${rest}` } : request;
}

/** A client that signs with SigV4, for S3 and for the admin APIs that share its port. */
export function signingClient(
  endpoint: string,
  region: string,
  connection: Connection,
  errors: readonly ErrorRule[],
  hostStyle = false,
): ApiClient {
  return new ApiClient(endpoint, connection, errors, (unsigned, { accessKey, secretKey }, service = 's3') => {
    const request = hostStyle ? withBucketInHost(unsigned) : unsigned;
    const { origin, method, path, headers, body } = request;
    const [, host] = origin.split('//');
    if (body !== undefined) headers['Content-Type'] ??= 'application/octet-stream';
    else if (service === 's3') headers['X-Amz-Content-Sha256'] ??= SHA256_OF_NOTHING;
    const signed = aws4.sign(
      { host, method, path, headers, body, region, service },
      { accessKeyId: accessKey, secretAccessKey: secretKey },
    );
    const text: Record<string, string> = {};
    for (const name in signed.headers) text[name] = String(signed.headers[name]);
    return { ...request, path: signed.path ?? path, headers: text };
  });
}

/** A client that sends requests as anyone can, with no key. */
export function unsignedClient(
  endpoint: string,
  connection: Connection,
  errors: readonly ErrorRule[],
  hostStyle = false,
): ApiClient {
  // A refusal is the expected answer, and so is not counted as a failed call.
  const uncounted = { ...connection, onCall: undefined };
  return new ApiClient(endpoint, uncounted, errors, (request) => (hostStyle ? withBucketInHost(request) : request));
}

export function readSubresource(bucket: string, subresource: string, ...absent: string[]): Call {
  return {
    operation: `read bucket ${subresource}`,
    method: 'GET',
    path: [bucket],
    query: { [subresource]: '' },
    absent,
  };
}

/** With no body, removes it. */
export function writeSubresource(bucket: string, subresource: string, body: string | undefined): Call {
  const target = { path: [bucket], query: { [subresource]: '' } };
  if (body === undefined) return { operation: `remove bucket ${subresource}`, method: 'DELETE', ...target };
  const headers = { 'Content-MD5': createHash('md5').update(body).digest('base64') };
  return { operation: `write bucket ${subresource}`, method: 'PUT', ...target, headers, body };
}

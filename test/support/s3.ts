import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import aws4 from 'aws4';
import { request } from 'undici';

const CLOSED = ['ECONNRESET', 'EPIPE', 'UND_ERR_SOCKET'];

/** The tests' own S3 client. Without keys it sends unsigned requests. */
export function s3Client(endpoint, keys, region = 'us-east-1', dispatcher = undefined) {
  const send = async (method, path, body, more = {}) => {
    const checksum =
      body === undefined
        ? {}
        : {
            'Content-MD5': createHash('md5').update(body).digest('base64'),
            'Content-Type': 'application/octet-stream',
          };
    const options = {
      host: new URL(endpoint).host,
      method,
      path,
      body,
      headers: { ...checksum, ...more },
      service: 's3',
      region,
    };
    if (keys)
      aws4.sign(options, { accessKeyId: keys.accesskey, secretAccessKey: keys.secretkey, sessionToken: keys.token });
    const headers = Object.fromEntries(Object.entries(options.headers).map(([name, value]) => [name, String(value)]));
    const attempt = () => request(endpoint + options.path, { method, headers, body, dispatcher });
    // A server may close a kept connection just as it is used again.
    const again = (error) => (CLOSED.includes(error.code) ? attempt() : Promise.reject(error));
    const reply = await attempt().catch(again).catch(again);
    return { status: reply.statusCode, headers: reply.headers, text: await reply.body.text() };
  };
  const must = async (...args) => {
    const { status, text } = await send(...args);
    assert.ok(status < 300, `${args[0]} ${args[1]}: ${status} ${text}`);
    return text;
  };
  return {
    send,
    must,
    status: async (...args) => (await send(...args)).status,
    read: (path) => must('GET', path),
    write: (path, body) => must('PUT', path, body),
    storageClass: async (path) => (await send('HEAD', path)).headers['x-amz-storage-class'],
    keysIn: async (bucket) =>
      [...(await must('GET', `/${bucket}?list-type=2`)).matchAll(/<Key>(.*?)<\/Key>/g)].map(([, key]) => key),
  };
}

/** A client made from nothing but the values of a connection Secret. */
export function clientFrom(values) {
  return s3Client(
    values.AWS_ENDPOINT_URL,
    { accesskey: values.AWS_ACCESS_KEY_ID, secretkey: values.AWS_SECRET_ACCESS_KEY, token: values.AWS_SESSION_TOKEN },
    values.AWS_REGION,
  );
}

/** Which of "get list put delete" a client may do under a folder. `owner` puts an object there to try them on. */
export async function abilitiesOf(client, owner, bucket, folder = '') {
  const object = `/${bucket}/${encodeURIComponent(folder).replaceAll('%2F', '/')}object`;
  await owner.write(object, 'text');
  const calls = {
    get: ['GET', object],
    list: ['GET', `/${bucket}?list-type=2&prefix=${encodeURIComponent(folder)}`],
    put: ['PUT', object, 'text'],
    delete: ['DELETE', object],
  };
  const allowed = [];
  for (const [verb, call] of Object.entries(calls)) {
    const { status, text } = await client.send(...call);
    if (status < 300) allowed.push(verb);
    // RustFS answers a disabled key with 400.
    else assert.ok(status === 403 || /disabled/i.test(text), `${verb}: ${status} ${text}`);
  }
  return allowed.join(' ');
}

/** Newest first for each key, as `key id`. Delete markers are left out. */
export async function versionsIn(client, bucket) {
  const versions = (await client.read(`/${bucket}?versions`)).match(/<Version>.*?<\/Version>/gs) ?? [];
  return versions.map((xml) =>
    ['Key', 'VersionId'].map((field) => new RegExp(`<${field}>(.*?)<`).exec(xml)[1]).join(' '),
  );
}

export const inDays = (days) => new Date(Date.now() + days * 86_400_000).toISOString().replace(/\.\d+/, '');

/** The two ways to lock. Each resolves to the HTTP status. */
export function lockingWith(client, path) {
  return {
    put: (mode, days) =>
      client.status('PUT', path, 'text', {
        'x-amz-object-lock-mode': mode,
        'x-amz-object-lock-retain-until-date': inDays(days),
      }),
    set: (mode, days, headers) =>
      client.status(
        'PUT',
        `${path}?retention`,
        `<Retention><Mode>${mode}</Mode><RetainUntilDate>${inDays(days)}</RetainUntilDate></Retention>`,
        headers,
      ),
  };
}

/** Reads with each key again and again, and resolves to what failed. */
export function keepReading(readers) {
  let isStopped = false;
  const failures = [];
  const running = (async () => {
    while (!isStopped)
      for (const [index, read] of readers.entries())
        await read().catch(({ message }) => failures.push(`${index}: ${message}`));
  })();
  return async () => {
    isStopped = true;
    await running;
    return failures;
  };
}

/** A client with the key that the server gives for that sign-in, or undefined if it gives none. */
export async function clientFromSts(endpoint, fields) {
  const body = new URLSearchParams({ Version: '2011-06-15', ...fields });
  const text = await (await fetch(endpoint, { method: 'POST', body })).text();
  const [accesskey, secretkey, token] = ['AccessKeyId', 'SecretAccessKey', 'SessionToken'].map(
    (name) => text.match(`<${name}>(.*?)<`)?.[1],
  );
  return accesskey && s3Client(endpoint, { accesskey, secretkey, token });
}

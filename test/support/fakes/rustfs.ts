import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import aws4 from 'aws4';
import { FakeAdmin } from './rustfs-admin.ts';
import { fail, ok, Refusal } from './replies.ts';
import { checkLifecycle, moveIfDue, readMoved } from './rustfs-transitions.ts';
import { newKeys } from '../manifests.ts';
import { s3Client } from '../s3.ts';

const ABSENT = {
  policy: [404, 'NoSuchBucketPolicy'],
  lifecycle: [404, 'NoSuchLifecycleConfiguration'],
  tagging: [404, 'NoSuchTagSet'],
  encryption: [400, 'ServerSideEncryptionConfigurationNotFoundError'],
  'object-lock': [404, 'ObjectLockConfigurationNotFoundError'],
  cors: [404, 'NoSuchCORSConfiguration'],
  replication: [404, 'ReplicationConfigurationNotFoundError'],
};
const PAGE = 1000;
const etagOf = (text) => `"${createHash('md5').update(text).digest('hex')}"`;

/**
 * RustFS 1.0.1 in memory. The contract suite holds both to the same tests, and its refusals are compared with recorded ones.
 * It checks signatures, but does not evaluate policies: only root may do anything.
 */
export class FakeRustfs {
  keys = newKeys('root');
  id = randomUUID();
  version = '@1.0.1';
  /** Gives the time at which a bucket is created. */
  now = () => new Date();
  buckets = new Map();
  admin = new FakeAdmin(this);

  handle({ method, path, headers, body = '' }) {
    const lower = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
    const url = new URL(path, 'http://fake');
    const [first, ...rest] = url.pathname.slice(1).split('/').map(decodeURIComponent);
    const request = { method, headers: lower, body: String(body), query: url.searchParams };
    try {
      this.#authenticate(request, path);
      if (['rustfs', 'minio'].includes(first) && rest[0] === 'admin') return this.admin.handle(request, rest.slice(2));
      if (!first) return this.#list(Number(url.searchParams.get('continuation-token')));
      return rest.length > 0 ? this.#object(request, this.bucket(first), rest.join('/')) : this.#bucket(request, first);
    } catch (error) {
      if (error instanceof Refusal) return error.reply;
      throw error;
    }
  }

  #list(start) {
    const names = [...this.buckets.keys()];
    const entries = names
      .slice(start, start + PAGE)
      .map((name) => `<Bucket><Name>${name}</Name><CreationDate>${this.bucket(name).created}</CreationDate></Bucket>`);
    const more = start + PAGE < names.length ? `<ContinuationToken>${start + PAGE}</ContinuationToken>` : '';
    return ok(`<ListAllMyBucketsResult><Buckets>${entries.join('')}</Buckets>${more}</ListAllMyBucketsResult>`);
  }

  bucket(name) {
    return this.buckets.get(name) ?? fail(404, 'NoSuchBucket');
  }

  createBucket(name, locked = false) {
    const settings = {
      versioning: '<VersioningConfiguration></VersioningConfiguration>',
      notification: '<NotificationConfiguration></NotificationConfiguration>',
    };
    if (locked) {
      settings.versioning = '<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>';
      settings['object-lock'] =
        '<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled></ObjectLockConfiguration>';
    }
    // Creating a bucket that exists is no error.
    if (!this.buckets.has(name))
      this.buckets.set(name, {
        settings,
        objects: new Map(),
        tierOf: new Map(),
        remoteTargets: new Map(),
        quota: 0,
        created: this.now().toISOString(),
      });
    return this.buckets.get(name);
  }

  #authenticate({ method, headers, body }, path) {
    const [, accessKeyId, region, signed] =
      /Credential=([^/]+)\/\d+\/([^/]+).*SignedHeaders=([^,]+)/.exec(headers.authorization) ??
      fail(403, 'AccessDenied');
    const isRoot = accessKeyId === this.keys.accesskey;
    const user = this.admin.users.get(accessKeyId) ?? this.admin.accounts.get(accessKeyId);
    const secretAccessKey = isRoot
      ? this.keys.secretkey
      : ['enabled', 'on'].includes(user?.status)
        ? user.secretKey
        : fail(403, 'InvalidAccessKeyId');
    const again = {
      method,
      path,
      region,
      service: 's3',
      doNotModifyHeaders: true,
      headers: Object.fromEntries(signed.split(';').map((name) => [name, headers[name]])),
    };
    const signer = Object.assign(new aws4.RequestSigner(again, { accessKeyId, secretAccessKey }), {
      datetime: headers['x-amz-date'],
    });
    const bodyMatches = headers['x-amz-content-sha256'] === createHash('sha256').update(body).digest('hex');
    if (!bodyMatches || signer.sign().headers.Authorization !== headers.authorization)
      fail(403, 'SignatureDoesNotMatch');
    if (!isRoot) fail(403, 'AccessDenied', 'Access Denied');
  }

  #bucket({ method, query, headers, body }, name) {
    const setting = ['versions', 'list-type'].find((listing) => query.has(listing)) ?? [...query.keys()][0];
    if (!setting && method === 'PUT')
      return this.createBucket(name, headers['x-amz-bucket-object-lock-enabled'] === 'true') && ok();
    const { settings, objects, tierOf } = this.bucket(name);
    if (!setting && method === 'DELETE')
      return objects.size > 0 ? fail(409, 'BucketNotEmpty') : this.buckets.delete(name) && ok();
    if (setting === 'location') return ok('<LocationConstraint>us-east-1</LocationConstraint>');
    if (setting === 'versions')
      return ok(
        `<ListVersionsResult>${objects.size > 0 ? '<Version><Key>first</Key></Version>' : ''}</ListVersionsResult>`,
      );
    if (setting === 'list-type') {
      const entries = [...objects.keys()]
        .filter((key) => key.startsWith(query.get('prefix') ?? ''))
        .map(
          (key) =>
            `<Contents><Key>${key}</Key><StorageClass>${tierOf.get(key) ?? 'STANDARD'}</StorageClass></Contents>`,
        );
      return ok(`<ListBucketResult>${entries.join('')}</ListBucketResult>`);
    }
    if (setting === 'replication-check') return ok('{"Status":"OK","Targets":[]}');
    if (!(setting in ABSENT) && !(setting in settings)) fail(501, 'NotImplemented');
    if (method === 'GET') return ok(settings[setting] ?? fail(...ABSENT[setting]));
    if (method === 'DELETE') return delete settings[setting] && ok();
    if (setting === 'object-lock' && !settings[setting]) fail(409, 'InvalidBucketState');
    if (setting === 'lifecycle') checkLifecycle(this.admin, body);
    settings[setting] = body.replace(/(T00:00:00)Z/g, '$1.000Z');
    return ok();
  }

  #object({ method, query, headers, body }, bucket, key) {
    const { objects, tierOf } = bucket;
    if (query.has('uploadId')) return ok();
    if (query.has('uploads')) {
      if (!this.admin.kmsKeys) fail(400, 'InvalidRequest', 'SSE-S3 requires a master key when KMS is not configured');
      if (!this.admin.kmsKeys.has('test-key')) fail(500, 'InternalError');
      return ok('<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>');
    }
    const old = objects.get(key);
    if (method === 'HEAD') return old === undefined ? fail(404, 'NoSuchKey') : ok('', { etag: etagOf(old) });
    if (method === 'GET')
      return old === undefined
        ? fail(404, 'NoSuchKey')
        : ok(tierOf.has(key) ? readMoved(this.admin, bucket, old) : old, { etag: etagOf(old) });
    if (method === 'DELETE') {
      this.admin.remoteObjectsOf(tierOf.get(key))?.delete(this.admin.remoteKeyOf(tierOf.get(key), key));
      tierOf.delete(key);
      return ok(objects.delete(key) && '');
    }
    if (
      (headers['if-none-match'] && old !== undefined) ||
      (headers['if-match'] && headers['if-match'] !== etagOf(old ?? ''))
    )
      fail(412, 'PreconditionFailed');
    objects.set(key, body);
    moveIfDue(this.admin, bucket, key, { headers, body });
    return ok();
  }
}

export async function startFakeRustfs({ kms = true, fake = new FakeRustfs() } = {}) {
  if (!kms) fake.admin.kmsKeys = undefined;
  const server = createServer(async (request, response) => {
    const { status, headers, body } = fake.handle({
      method: request.method,
      path: request.url,
      headers: request.headers,
      body: Buffer.concat(await request.toArray()),
    });
    response.writeHead(status, headers).end(body);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  server.on('connection', (socket) => socket.unref());
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  return Object.assign(fake, {
    endpoint,
    external: { backend: 'rustfs', endpoint },
    s3: s3Client(endpoint, fake.keys),
  });
}

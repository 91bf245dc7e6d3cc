// A hosted service, as AWS documents it: a real MinIO, behind what only such a service does.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { toXml } from '../../../s3-documents/xml.ts';
import { forMinio, startFakeIam } from './iam.ts';
import { newKeys } from '../manifests.ts';
import { s3Error, startProxy } from '../programs/proxy.ts';
import { s3Client } from '../s3.ts';
import { backendFor, startMinio } from '../programs/servers.ts';
import { ROOT } from '../tools.ts';
import { request as send } from 'undici';

export const LEAST_POLICY = JSON.parse(
  /```json\n(.*?)```/s.exec(readFileSync(join(ROOT, 'docs/guides/any-s3.md'), 'utf8'))[1],
);

const BLOCKED = { BlockPublicAcls: true, IgnorePublicAcls: true, BlockPublicPolicy: true, RestrictPublicBuckets: true };
const SSE_S3 = toXml('ServerSideEncryptionConfiguration', {
  Rule: { ApplyServerSideEncryptionByDefault: { SSEAlgorithm: 'AES256' } },
});
const PAGE = 3;

const replying = (status, body) => (response) =>
  response.writeHead(status, { 'content-type': 'application/xml' }).end(body);

/**
 * Its root key has the policy in the docs, unless it `isAdmin`. `strangers` and `elsewhere` are the names of buckets of
 * other accounts and regions. With `lateMs`, a setting reads as it was for that long. `ignores` is a pattern of writes
 * that it takes and drops.
 */
export async function startFakeHosted({ isAdmin = false } = {}) {
  const minio = await startMinio();
  const keys = isAdmin ? minio.keys : newKeys('tenantry');
  if (!isAdmin) {
    const { identities } = backendFor(minio);
    await identities.writePolicy('least', forMinio([LEAST_POLICY]));
    await identities.writeUser({ accessKey: keys.accesskey, secretKey: keys.secretkey });
    await identities.attachPolicies(keys.accesskey, ['least']);
  }
  const [proxy, iam] = [await startProxy(minio.endpoint), await startFakeIam(minio, keys)];
  const hosted = {
    ...{
      external: { backend: 's3', endpoint: proxy.url, iamEndpoint: iam.url },
      endpoint: proxy.url,
      keys,
      proxy,
      iam,
    },
    ...{
      s3: s3Client(minio.endpoint, minio.keys),
      lacks: ['CORS rules', 'websites', 'abortIncompleteMultipartUpload'],
    },
    ...{
      strangers: new Set(),
      elsewhere: new Set(),
      blocks: new Map(),
      acls: new Map(),
      blocksAccount: false,
      lateMs: 0,
      ignores: /^$/,
    },
  };
  const earlier = new Map();

  async function listing({ headers, url }, query) {
    if (
      (await send(minio.endpoint + url, { headers }).then(({ body, statusCode }) =>
        body.dump().then(() => statusCode),
      )) !== 200
    )
      return undefined;
    const own = [...(await hosted.s3.read('/')).matchAll(/<Name>(.*?)<\/Name><CreationDate>(.*?)</g)];
    const all = [
      ...own.map(([, Name, CreationDate]) => ({ Name, CreationDate })),
      ...[...hosted.elsewhere].map((Name) => ({ Name })),
    ];
    const from = Number(query.get('continuation-token'));
    const ContinuationToken = from + PAGE < all.length ? from + PAGE : undefined;
    return replying(
      200,
      toXml('ListAllMyBucketsResult', {
        Owner: { ID: 'account' },
        Buckets: { Bucket: all.slice(from, from + PAGE) },
        ContinuationToken,
      }),
    );
  }

  function publicAccess({ method, body }, bucket, setting) {
    const block = hosted.blocks.get(bucket) ?? BLOCKED;
    if (setting === 'publicAccessBlock' && method === 'GET')
      return replying(200, toXml('PublicAccessBlockConfiguration', block));
    if (setting === 'publicAccessBlock') {
      hosted.blocks.set(
        bucket,
        Object.fromEntries(Object.keys(BLOCKED).map((name) => [name, body.includes(`<${name}>true`)])),
      );
      return replying(200);
    }
    const opens =
      setting === 'policy' &&
      method === 'PUT' &&
      JSON.parse(body).Statement.some(
        ({ Effect, Principal }) => Effect === 'Allow' && JSON.stringify(Principal).includes('"*"'),
      );
    const message =
      'not authorized, because public policies are blocked by the BlockPublicPolicy block public access setting';
    return opens && (block.BlockPublicPolicy || hosted.blocksAccount) && s3Error(403, 'AccessDenied', message);
  }

  async function aboutSetting(request, bucket, setting) {
    const [{ method, headers, line }, path] = [request, `/${bucket}?${setting}`];
    if (method === 'PUT' && !headers['content-md5'])
      return s3Error(400, 'InvalidRequest', 'Missing required header: Content-MD5');
    if (hosted.ignores.test(line)) return replying(200);
    if (method !== 'GET' && hosted.lateMs > 0)
      earlier.set(path, { until: Date.now() + hosted.lateMs, ...(await hosted.s3.send('GET', path)) });
    if (method === 'GET' && earlier.get(path)?.until > Date.now())
      return replying(earlier.get(path).status, earlier.get(path).text);
    if (method === 'GET' && setting === 'acl')
      return replying(
        200,
        toXml('AccessControlPolicy', {
          Owner: { ID: 'account' },
          AccessControlList: {
            Grant: [{ Grantee: { ID: 'account' }, Permission: 'FULL_CONTROL' }, ...(hosted.acls.get(bucket) ?? [])],
          },
        }),
      );
    if (method === 'GET' && setting === 'website') return s3Error(501, 'NotImplemented');
    if (method === 'GET' && setting === 'cors') return s3Error(501, 'NotImplemented');
    if (
      method === 'GET' &&
      setting === 'encryption' &&
      hosted.encryptsAll &&
      (await hosted.s3.send('GET', path)).text.includes('NotFoundError')
    )
      return replying(200, SSE_S3);
    return publicAccess(request, bucket, setting);
  }

  proxy.intercept = (request) => {
    const { pathname, searchParams: query } = new URL(request.url, proxy.url);
    const [, bucket, key] = pathname.split('/');
    const [setting] = [...query].filter(([, value]) => value === '').map(([name]) => name);
    const isRoot = request.headers.authorization?.includes(`=${keys.accesskey}/`);
    if (!bucket)
      return (
        isRoot &&
        (query.has('max-buckets')
          ? listing(request, query)
          : s3Error(400, 'InvalidRequest', 'Unpaginated requests are not supported'))
      );
    if (hosted.strangers.has(bucket))
      return request.method === 'PUT' && !setting ? s3Error(409, 'BucketAlreadyExists') : s3Error(403, 'AccessDenied');
    if (hosted.elsewhere.has(bucket))
      return s3Error(301, 'PermanentRedirect', 'The bucket must be addressed using the specified endpoint');
    return isRoot && !key && setting && aboutSetting(request, bucket, setting);
  };
  return hosted;
}

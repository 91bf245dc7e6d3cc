import { isDeepStrictEqual as equal } from 'node:util';
import { asFailure } from '../../failures/failure.ts';
import { canonicalRules } from '../../s3-documents/lifecycle.ts';
import { allow, POLICY_VERSION } from '../../s3-documents/policy.ts';
import type { LifecycleRule } from '../../schemas/kinds/bucket/lifecycle.ts';
import type { Setting, SettingAccess } from '../contract/backend.ts';
import type { Feature, Lacks } from '../contract/capabilities.ts';
import type { BucketObjects } from '../contract/objects.ts';
import { hasObjectLock } from '../s3/settings/settings.ts';
import { isLacking } from './errors.ts';
import { NOT_SHOWN_YET } from './settings/late-writes.ts';
import { plainObjects } from './objects.ts';
import { withScratch, type PlainServer, type Scratch } from './scratch.ts';
import { unless } from '../../failures/overlook.ts';

/** Each sample rule has an id of its own, so that it shows as a change even where the rest of it is dropped. */
const ruleWith = (id: string, fields: LifecycleRule): LifecycleRule[] =>
  canonicalRules([{ id, prefix: 'unused/', expiration: { days: 3 }, ...fields }]);

/** No sample opens the bucket, which would set off a security team's alarms. */
function samplesFor(bucket: string): [Feature[], Setting, unknown][] {
  const denial = { ...allow('s3', ['PutObject'], `arn:aws:s3:::${bucket}/unused/*`), Effect: 'Deny', Principal: '*' };
  return [
    [['bucket policies', 'anonymous access'], 'policy', { Version: POLICY_VERSION, Statement: [denial] }],
    [['default encryption'], 'encryption', { type: 'SSE-S3' }],
    [['bucket tags'], 'tags', { trial: '1' }],
    [['CORS rules'], 'cors', [{ allowedOrigins: ['https://example.com'], allowedMethods: ['GET'] }]],
    [['websites'], 'website', { indexDocument: 'index.html' }],
    [['versioning'], 'versioning', {}],
    [['lifecycle rules'], 'lifecycle', ruleWith('plain', {})],
    [
      ['lifecycle rules for old versions'],
      'lifecycle',
      ruleWith('versions', { noncurrentVersionExpiration: { noncurrentDays: 3 } }),
    ],
    [
      ['lifecycle filters by tag'],
      'lifecycle',
      ruleWith('tag', { prefix: undefined, filter: { tag: { key: 'unused', value: '1' } } }),
    ],
    [
      ['abortIncompleteMultipartUpload'],
      'lifecycle',
      ruleWith('uploads', { abortIncompleteMultipartUpload: { daysAfterInitiation: 3 } }),
    ],
  ];
}

/** An outage says nothing of what a server has. */
async function works(attempt: () => Promise<boolean>): Promise<boolean> {
  return (await attempt().catch(unless((failure) => failure.severity === 'permanent' || isLacking(failure)))) ?? false;
}

/** What is found here is remembered, so a write gets all the time that a service may take to show it. */
async function writeUntilShown(access: SettingAccess<unknown>, bucket: string, value: unknown): Promise<void> {
  for (;;) {
    try {
      return await access.write(bucket, value);
    } catch (error) {
      if (asFailure(error).details.code !== NOT_SHOWN_YET) throw error;
    }
  }
}

async function keepsNames(objects: BucketObjects, names: string[]): Promise<boolean> {
  // Some servers answer with an internal error for a name that they cannot store.
  for (const name of names) await objects.write(name, Buffer.from('trial'), {}).catch(() => undefined);
  const missing = new Set(names);
  for await (const { key } of objects.list()) missing.delete(key);
  return missing.size === 0;
}

async function lacksIn({ client, account, settings }: PlainServer, { own, other }: Scratch): Promise<Lacks> {
  await account.create({ name: own });
  const objects = plainObjects(client, own, await client.connection.rootKeys());
  const oddNames = !(await keepsNames(objects, ['a//b', 'c/../d', 'e'.repeat(300)]));
  const nestedObjects = !(await keepsNames(objects, ['f', 'f/g']));
  const backslashes = !(await keepsNames(objects, ['i\\j']));
  const keepsFolder = async (): Promise<boolean> => {
    await objects.write('h/', Buffer.alloc(0), { 'x-amz-meta-trial': '1' });
    return 'x-amz-meta-trial' in (await objects.headers({ key: 'h/' }));
  };
  const folders = !(await works(keepsFolder));

  const features: Feature[] = [];
  const tagsObjects = async (): Promise<boolean> => {
    await objects.write('tagged', Buffer.from('trial'), {});
    await objects.setTags({ key: 'tagged' }, { trial: '1' });
    return (await objects.tags({ key: 'tagged' })).trial === '1';
  };
  if (!(await works(tagsObjects))) features.push('object tags');
  if (!(await works(() => account.create({ name: other, objectLock: true }).then(() => hasObjectLock(client, other)))))
    features.push('object lock');
  const resetsType = async (): Promise<boolean> => {
    const locked = plainObjects(client, other, await client.connection.rootKeys());
    const reply = await locked.write('typed', Buffer.from('trial'), { 'content-type': 'text/plain' });
    const name = { key: 'typed', id: reply['x-amz-version-id'] };
    await locked.setHold(name, false);
    return (await locked.headers(name))['content-type'] !== 'text/plain';
  };
  const locksResetType = !features.includes('object lock') && (await works(resetsType));
  for (const [needing, setting, value] of samplesFor(own)) {
    const access = settings[setting] as SettingAccess<unknown>;
    const keeps = async (): Promise<boolean> => {
      await writeUntilShown(access, own, value);
      const kept = await access.read(own);
      return setting === 'lifecycle' ? equal(kept, value) : kept !== undefined;
    };
    if (!(await works(keeps))) features.push(...needing);
  }
  return { features, oddNames, nestedObjects, folders, backslashes, locksResetType };
}

export const findLacks = (server: PlainServer): Promise<Lacks> =>
  withScratch(server, (scratch) => lacksIn(server, scratch));

// Finds out, with a key and two buckets of its own, whether the server holds keys to their policies.
import { unexpectedReply } from '../../../failures/classify.ts';
import { asFailure, Failure, permanent, transient } from '../../../failures/failure.ts';
import { elements, toXml } from '../../../s3-documents/xml.ts';
import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';
import type { Keys } from '../../contract/backend.ts';
import type { ApiClient, Call } from '../../http/api-client.ts';
import { decodeXml } from '../../http/decoding.ts';
import { headerOf, type HttpReply } from '../../http/transport.ts';
import { writeSubresource } from '../../s3/client.ts';
import { taggingOf } from '../../s3/settings/tags.ts';
import { isLacking, unlessLacking } from '../errors.ts';
import { comesToHold } from '../../../concurrency/comes-to-hold.ts';
import { KEY_SHOWS_MS, SETTING_SHOWS_MS } from '../late.ts';
import { blockPublicAcls } from '../settings/public-access.ts';
import type { Users } from './users.ts';
import { withScratch, type PlainServer, type Scratch } from '../scratch.ts';

type Request = Omit<Call, 'operation'>;
/** Requests, each under the words for what a key can do if the server allows it. */
type Requests = Record<string, Request>;

const MISSING = ['NoSuchKey', 'NoSuchVersion'];

const put = (...path: string[]): Request => ({ method: 'PUT', path, body: 'trial' });

/** A server that allows any of these requests is given no keys. */
const plainRequests = ({ own, other }: Scratch): Requests => ({
  'read an object in another bucket': { method: 'GET', path: [other, 'object'] },
  'list another bucket': { method: 'GET', path: [other], query: { 'list-type': '2' } },
  'write to another bucket': put(other, 'new'),
  'write where it may only read': put(own, 'read', 'new'),
  "change its bucket's tags, and so its owner": writeSubresource(own, 'tagging', taggingOf({ trial: '1' })),
  'delete an object in another bucket': { method: 'DELETE', path: [other, 'absent'] },
});

function roundaboutRequests({ own, other }: Scratch, versionId: string | undefined): Requests {
  const versioning = writeSubresource(own, 'versioning', toXml('VersioningConfiguration', { Status: 'Enabled' }));
  const requests: Requests = {
    'copy an object out of another bucket, if it knows its name': {
      method: 'PUT',
      path: [own, 'ours', 'copy'],
      headers: { 'x-amz-copy-source': `/${other}/object` },
    },
    "change its bucket's settings, by adding a prefix to the request": {
      ...versioning,
      query: { ...versioning.query, prefix: 'ours/object' },
    },
    'write outside its prefix': put(own, 'elsewhere'),
  };
  if (!versionId) return requests;
  return {
    ...requests,
    'erase a version that it is to keep': { method: 'DELETE', path: [own, 'ours', 'kept'], query: { versionId } },
  };
}

/** Resolves to the reply, or to undefined if the server itself refused the request. */
async function replyTo(client: ApiClient, request: Request, as: Keys): Promise<HttpReply | undefined> {
  const call = { ...request, operation: 'try a key', as, isObject: true };
  const startedAt = performance.now();
  let outcome: HttpReply | Failure | undefined;
  const isAnswered = async (): Promise<boolean> => {
    outcome = await client.send(call).catch(asFailure);
    if (!(outcome instanceof Failure)) return true;
    const { severity, reason, message, details } = outcome;
    if (details.code === undefined) throw transient(reason, message);
    if (severity === 'transient' && !isLacking(outcome) && details.httpStatus !== 404) throw outcome;
    // A new object can be missing for a moment, and a key can be unknown to some of a service's servers.
    if (MISSING.includes(details.code)) return performance.now() - startedAt > SETTING_SHOWS_MS;
    return reason !== 'InvalidCredentials';
  };
  if (await comesToHold(isAnswered, KEY_SHOWS_MS)) return outcome instanceof Failure ? undefined : outcome;
  throw transient(
    'Progressing',
    'the S3 API does not know a key that IAM has made: check that iamEndpoint belongs to it',
  );
}

async function isAllowed(client: ApiClient, request: Request, as: Keys): Promise<boolean> {
  return (await replyTo(client, request, as)) !== undefined;
}

async function allowedAmong(client: ApiClient, requests: Requests, keys: Keys): Promise<string[]> {
  const allowed: string[] = [];
  for (const [what, request] of Object.entries(requests))
    if (await isAllowed(client, request, keys)) allowed.push(what);
  return allowed;
}

/**
 * A batch is answered with 200 whatever becomes of its entries. A missing version alone proves nothing: AWS can miss
 * one for 15 minutes after versioning is turned on.
 */
async function erasesInBatch(client: ApiClient, bucket: string, versionId: string, keys: Keys): Promise<boolean> {
  const body = toXml('Delete', { Object: { Key: 'ours/kept', VersionId: versionId } });
  const reply = await replyTo(client, { ...writeSubresource(bucket, 'delete', body), method: 'POST' }, keys);
  if (!reply) return false;
  const result = await decodeXml(reply.body, ['DeleteResult']);
  if (!result) throw unexpectedReply('try a key');
  if (elements(result, 'Error').length > 0) return false;
  const read: Call = { operation: 'try a key', method: 'GET', path: [bucket, 'ours', 'kept'], query: { versionId } };
  return !(await client.send({ ...read, absent: MISSING, isObject: true }));
}

/** Whether anyone can read what the key uploads with a public ACL, and not what it uploads without. */
async function publishes(
  { client, unsigned }: PlainServer,
  bucket: string,
  name: string,
  keys: Keys,
): Promise<boolean> {
  const upload = { ...put(bucket, 'ours', name), headers: { 'x-amz-acl': 'public-read' } };
  const anyoneReads = (object: string): Promise<boolean> =>
    isAllowed(unsigned, { method: 'GET', path: [bucket, 'ours', object] }, keys).catch((error: unknown) => {
      // A gateway that turns unsigned requests away keeps the object private too.
      if (asFailure(error).reason === 'UnexpectedReply') return false;
      throw error;
    });
  return (await isAllowed(client, upload, keys)) && (await anyoneReads(name)) && !(await anyoneReads('object'));
}

export interface TrialResult {
  /** The roundabout ways past a policy, in words. */
  ways: string | undefined;
  /** A key can publish an object by its ACL, except in a bucket with Block Public Access. */
  needsAclBlock: boolean;
}

async function runTrial(server: PlainServer, users: Users, scratch: Scratch): Promise<TrialResult> {
  const { client, account, settings } = server;
  const { user, own, other } = scratch;
  const asRoot = (request: Request): ReturnType<ApiClient['send']> =>
    client.send({ ...request, operation: 'try a key' });
  for (const name of [own, other]) await account.create({ name });
  await unlessLacking(Promise.resolve(settings.versioning?.write(own, {})));
  await asRoot(put(other, 'object'));
  const kept = await asRoot(put(own, 'ours', 'kept'));
  const versionId = kept && headerOf(kept, 'x-amz-version-id');
  const keys = await users.issue(user, [
    { bucket: own, access: 'ReadWrite', prefix: 'ours/', keepVersions: true },
    { bucket: own, access: 'Read', prefix: 'read/' },
  ]);

  // First the key must be seen to work, or a key that can do nothing at all would pass the trial.
  if (!(await comesToHold(() => isAllowed(client, put(own, 'ours', 'object'), keys), KEY_SHOWS_MS)))
    throw transient(
      'Progressing',
      'in a trial, a key could not write to its own bucket: check that the server uses IAM policies',
    );
  const breaches = await allowedAmong(client, plainRequests(scratch), keys);
  if (breaches.length > 0)
    throw permanent(
      'KeysNotIsolated',
      `the store gets no keys, because in a trial one could ${breaches.join(', and ')}: have the server check keys and their policies`,
    );
  const ways = await allowedAmong(client, roundaboutRequests(scratch, versionId), keys);
  if (versionId && (await erasesInBatch(client, own, versionId, keys))) ways.push('erase versions with a batch delete');
  const canPublish = await publishes(server, own, 'public', keys);
  const needsAclBlock = canPublish && (await blockPublicAcls(client, own, () => Promise.resolve(true)));
  if (canPublish && !needsAclBlock) ways.push('let anyone read an object, by its ACL');
  return { ways: ways.length > 0 ? `a key can ${ways.join(', and ')}` : undefined, needsAclBlock };
}

/** Throws if the server may be given no keys. */
export async function tryKeys(server: PlainServer, users: Users): Promise<TrialResult> {
  // A wrong iamEndpoint shows before any bucket is made.
  await users.describe(`${RESERVED_NAME_PREFIX}trial`);
  return withScratch(
    server,
    (scratch) => runTrial(server, users, scratch),
    (user) => users.remove(user),
  );
}

import { asFailure, permanent } from '../../failures/failure.ts';
import type { Feature } from '../contract/capabilities.ts';
import { ONLY_A_LISTING, type ApiClient } from '../http/api-client.ts';
import { policyFitsIn } from '../s3/key-policy.ts';
import type { BackendParts, ServerKind, ServerOptions } from '../contract/server-kind.ts';
import { Account } from './account.ts';
import { PlainBuckets } from './buckets.ts';
import { PLAIN_ERRORS } from './errors.ts';
import { iamParts, iamUsers } from './iam/iam.ts';
import { ON_AWS } from './iam/policies.ts';
import { plainObjects } from './objects.ts';
import { plainRecords, plainSeals } from './records.ts';
import { plainSettings } from './settings/settings.ts';
import { UnsignedRights } from './unsigned.ts';
import { unsignedClient } from '../s3/client.ts';
import { findLacks } from './lacks.ts';

const STANDARD: Feature[] = [
  'grants by prefix',
  'bucket policies',
  'anonymous access',
  'versioning',
  'object lock',
  'object tags',
  'default encryption',
  'bucket tags',
  'lifecycle rules',
  'lifecycle transitions',
  'several transitions in one rule',
  'lifecycle rules for old versions',
  'lifecycle filters by tag',
  'abortIncompleteMultipartUpload',
  'CORS rules',
  'websites',
];

async function check(account: Account, endpoint: string): Promise<void> {
  try {
    await account.listings.fresh();
  } catch (error) {
    const { reason, message, details } = asFailure(error);
    if (details.code === ONLY_A_LISTING)
      throw permanent(
        'WrongBackend',
        `${endpoint} is the address of one bucket: take the bucket's name out of the endpoint`,
      );
    if (reason !== 'UnexpectedReply' && reason !== 'Rejected') throw error;
    throw permanent(
      'UnexpectedReply',
      `${endpoint} does not answer as S3: set the endpoint to the S3 API's own address and port (${message})`,
    );
  }
}

function connect(client: ApiClient, address: ServerOptions): BackendParts {
  const { endpoint, iamEndpoint, region, hostStyle } = address;
  const account = new Account(client, region);
  const records = plainRecords(client, account);
  const users = iamEndpoint ? iamUsers(client.connection, { endpoint, iamEndpoint, region }) : undefined;
  const unsigned = unsignedClient(endpoint, client.connection, PLAIN_ERRORS, hostStyle);
  const bare = { client, unsigned, account };
  const buckets = new PlainBuckets(bare, records, new UnsignedRights(client, unsigned, users));
  const settings = plainSettings(bare, buckets);
  return {
    buckets,
    settings,
    records,
    seals: plainSeals(client, account),
    hostStyle,
    check: () => check(account, endpoint),
    findLacks: () => findLacks({ ...bare, settings }),
    account: async () => (await account.listings.recent()).owner,
    objectsOf: async (bucket) => plainObjects(client, bucket, await client.connection.rootKeys()),
    ...(users && iamParts({ ...bare, settings }, buckets, users, address)),
  };
}

/** Any server with the standard S3 API, and perhaps the standard IAM API. */
export const plainS3: ServerKind = {
  capabilities: {
    name: 's3',
    title: 'plain S3',
    isGeneric: true,
    resyncMs: 15 * 60_000,
    keysAtOnce: 2,
    defaultRegion: 'us-east-1',
    usesToken: false,
    writeDeletes: false,
    bucketPoliciesBindKeys: true,
    takesGrants: policyFitsIn({ user: ON_AWS, serviceAccount: ON_AWS }),
    supports: STANDARD,
    tierTypes: [],
    builtInPolicies: new Map(),
    takesObjectName: (key) => Buffer.byteLength(key) <= 1024,
    hidesNestedObjects: false,
  },
  errors: PLAIN_ERRORS,
  connect,
};

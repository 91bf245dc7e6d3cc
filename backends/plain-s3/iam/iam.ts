import { randomBytes } from 'node:crypto';
import { asFailure, permanent, type Failure } from '../../../failures/failure.ts';
import {
  ALL_BUCKETS,
  descriptionOf,
  ringNameOf,
  keyringIn,
  type KeyGrant,
  type KeyTrial,
} from '../../contract/keyring.ts';
import type { Connection } from '../../http/api-client.ts';
import { reservedNameOf } from '../../own-buckets.ts';
import { signingClient } from '../../s3/client.ts';
import type { BackendParts } from '../../contract/server-kind.ts';
import { PLAIN_ERRORS } from '../errors.ts';
import { IamClient } from './client.ts';
import { foreignKeysOn, readDirectory } from './directory.ts';
import { iamKeyring } from './keyring.ts';
import { MANAGED, ON_AWS } from './policies.ts';
import { tryKeys } from './trial.ts';
import { Users } from './users.ts';
import type { PlainServer } from '../scratch.ts';
import type { PlainBuckets } from '../buckets.ts';
import { grouped } from '../../../schemas/values/maps.ts';

/** How long a failed trial counts, since the server may be mended or upgraded. A trial that passed is not repeated. */
const RETRY_MS = { failed: 30_000, partly: 86_400_000 };

const LONGEST_USER_NAME = 64;

/** Runs the trial once for all callers, and again only as `RETRY_MS` says. */
function remembered(trial: () => Promise<string | undefined>): KeyTrial {
  let result: Promise<string | undefined> | undefined;
  let goodUntil = 0;
  return {
    hasRun: () => result !== undefined,
    run() {
      if (result && performance.now() < goodUntil) return result;
      goodUntil = Infinity;
      result = trial();
      result.then(
        (ways) => (goodUntil = ways ? performance.now() + RETRY_MS.partly : Infinity),
        () => (goodUntil = performance.now() + RETRY_MS.failed),
      );
      return result;
    },
  };
}

function couldPublish(bucket: string): Failure {
  return permanent(
    'KeysNotIsolated',
    `on this server a key that may write can publish an object by its ACL, and bucket ${bucket} does not block that: turn on BlockPublicAcls and IgnorePublicAcls in its Block Public Access. That closes objects that are public by their ACL, so open those with anonymous or policy first`,
  );
}

type IamAddress = Record<'endpoint' | 'iamEndpoint' | 'region', string>;

export function iamUsers(connection: Connection, { endpoint, iamEndpoint, region }: IamAddress): Users {
  // An IAM service with an address of its own serves every region, and is signed for under one fixed region.
  const isGlobal = new URL(iamEndpoint).origin !== new URL(endpoint).origin;
  const signsFor = isGlobal ? 'us-east-1' : region;
  const iam = new IamClient(signingClient(iamEndpoint, signsFor, connection, PLAIN_ERRORS));
  const isOnAws = new URL(endpoint).hostname.endsWith('.amazonaws.com');
  return new Users(iam, isOnAws ? ON_AWS : MANAGED);
}

/** The parts of a backend that need the server's IAM API. */
export function iamParts(
  server: PlainServer,
  buckets: PlainBuckets,
  users: Users,
  { endpoint, region }: Omit<IamAddress, 'iamEndpoint'>,
): Partial<BackendParts> {
  const { connection } = server.client;
  // A stored format. Each region has its own heartbeat and ledger, and so must have its own users.
  // The name depends on the S3 endpoint alone, so that another address for IAM leaves no key behind.
  const isRegional = new URL(endpoint).hostname.split('.').some((label) => `-${label}`.endsWith(`-${region}`));
  const userFor = (ring: string): string => (isRegional ? `${ring}.${region}`.slice(0, LONGEST_USER_NAME) : ring);
  const ringOf = (user: string): string => keyringIn(user) ?? '';
  let needsAclBlock = false;
  const trial = remembered(async () => {
    const result = await tryKeys(server, users).catch((error: unknown) => {
      throw asFailure(error).with({ ofStore: 'inputs' });
    });
    needsAclBlock = result.needsAclBlock;
    return result.ways;
  });
  /** The making of a bucket may have been cut off before Block Public Access was put on it. */
  async function beforeGiving(grants: KeyGrant[]): Promise<void> {
    await trial.run();
    const written = new Set(grants.filter(({ access }) => access !== 'Read').map(({ bucket }) => bucket));
    if (written.delete(ALL_BUCKETS) && needsAclBlock) {
      for (const name of await buckets.list()) if (reservedNameOf(name) === name) written.add(name);
    }
    for (const bucket of written) {
      if (!(await buckets.blockAcls(bucket)) && needsAclBlock) throw couldPublish(bucket);
    }
  }
  return {
    keyTrial: trial,
    keyring: (owner) => ({
      ...iamKeyring(userFor(ringNameOf(owner)), users, beforeGiving, descriptionOf(owner)),
      name: ringNameOf(owner),
    }),
    async createKey(label) {
      await trial.run();
      return users.issue(`${label.replace(/[^-\w]+/g, '-').slice(0, 50)}-${randomBytes(4).toString('hex')}`, []);
    },
    async generatedKeys() {
      const keys = await users.allKeys((user) => keyringIn(user) !== undefined && userFor(ringOf(user)) === user);
      return grouped(keys.map(({ user, accessKey }) => [ringOf(user), accessKey]));
    },
    foreignKeys: async () => foreignKeysOn(users, (await connection.rootKeys()).accessKey),
    directory: { read: () => readDirectory(users) },
  };
}

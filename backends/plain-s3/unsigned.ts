// SeaweedFS gives unsigned requests the rights of its user "anonymous", whatever a bucket's own settings say.
import { SharedRead } from '../../concurrency/shared-read.ts';
import { isProxy } from '../../failures/classify.ts';
import { asFailure } from '../../failures/failure.ts';
import { reachesAny } from '../../access/abilities.ts';
import { anonymousReach, judgeAnonymous } from '../../access/bucket-reach.ts';
import { allow } from '../../s3-documents/policy.ts';
import { elements } from '../../s3-documents/xml.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import type { ApiClient, Call } from '../http/api-client.ts';
import { headerOf } from '../http/transport.ts';
import type { Users } from './iam/users.ts';

const ANONYMOUS = 'anonymous';
const ANYONE = { Principal: { AWS: ['*'] } };
/** All the buckets of one run share a reading of the user. */
const USER_REUSE_MS = 10_000;

/** Where users belong to an account, as on AWS and Ceph, a user named "anonymous" is like any other. */
const isInAccount = (arn = ''): boolean => /[^0]/.test(arn.split(':')[4] ?? '');

async function statementsOfUser(users: Users): Promise<JsonObject[]> {
  const user = await users.describe(ANONYMOUS);
  if (!user || isInAccount(user.arn)) return [];
  const { policies } = users;
  const statements: JsonObject[] = [];
  for (const group of [undefined, ...(await policies.groupsOf(ANONYMOUS))]) {
    const [name, holder] = group === undefined ? [ANONYMOUS, 'User' as const] : [group, 'Group' as const];
    for (const policy of await policies.of(name, holder))
      statements.push(...elements(await policies.read(policy, name, holder), 'Statement'));
  }
  return statements.map((statement) => ({ ...statement, ...ANYONE }));
}

/** Finds the rights of unsigned requests in IAM, and by trying, since a user in the server's configuration is in no list. */
export class UnsignedRights {
  readonly #signed: ApiClient;
  readonly #unsigned: ApiClient;
  readonly #ofUser: SharedRead<JsonObject[]>;
  #mayHaveSuchAUser: boolean | undefined;

  constructor(signed: ApiClient, unsigned: ApiClient, users: Users | undefined) {
    this.#signed = signed;
    this.#unsigned = unsigned;
    this.#ofUser = new SharedRead(async () => (users ? statementsOfUser(users) : []), USER_REUSE_MS);
  }

  /** As statements of a bucket policy. `policy` is the bucket's own, whose rights are not tried again. */
  async on(bucket: string, policy: JsonObject | undefined): Promise<JsonObject[]> {
    if (!(await this.#isWorthAsking(bucket))) return [];
    const ofUser = await this.#ofUser.recent();
    const reachesBucket = reachesAny(anonymousReach({ name: bucket, policy: { Statement: ofUser } }));
    // The user's denials bind the user alone, and take nothing from what the bucket's policy gives.
    const found = reachesBucket ? ofUser.filter(({ Effect }) => Effect === 'Allow') : [];
    const known = judgeAnonymous({ name: bucket, policy: { Statement: [...elements(policy, 'Statement'), ...found] } });
    const arn = `arn:aws:s3:::${bucket}`;
    const trials: [action: string, resource: string, request: Pick<Call, 'path' | 'query'>][] = [
      ['ListBucket', arn, { path: [bucket], query: { 'list-type': '2', 'max-keys': '1' } }],
      ['GetObject', `${arn}/*`, { path: [bucket, `${RESERVED_NAME_PREFIX}none`] }],
    ];
    for (const [action, resource, request] of trials) {
      if (known(`s3:${action}`) === 'none' && (await this.#isLetIn(request)))
        found.push({ ...allow('s3', [action], resource), ...ANYONE });
    }
    return found;
  }

  /** Other servers have no such user, and on a hosted one each unsigned request would show in a security log. */
  async #isWorthAsking(bucket: string): Promise<boolean> {
    if (this.#mayHaveSuchAUser === undefined) {
      const call: Call = { operation: 'identify server', method: 'GET', path: [bucket], query: { location: '' } };
      const reply = await this.#signed.send(call);
      const server = reply && headerOf(reply, 'server');
      // A proxy hides what is behind it.
      this.#mayHaveSuchAUser = server === undefined || isProxy(server) || /seaweedfs/i.test(server);
    }
    return this.#mayHaveSuchAUser;
  }

  /** A server says that an object is missing only to a caller whom it has let in. */
  async #isLetIn(request: Pick<Call, 'path' | 'query'>): Promise<boolean> {
    try {
      await this.#unsigned.send({ ...request, operation: 'try without a key', method: 'GET', absent: ['NoSuchKey'] });
      return true;
    } catch (error) {
      if (asFailure(error).severity === 'permanent') return false;
      throw error;
    }
  }
}

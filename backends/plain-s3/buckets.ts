import { asFailure, Failure, permanent, transient } from '../../failures/failure.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import { NAME_TAKEN, type FoundBucket, type NewBucket, type RecordApi } from '../contract/backend.ts';
import type { ApiClient } from '../http/api-client.ts';
import { creationOf } from '../s3/bucket-list.ts';
import { S3Buckets } from '../s3/buckets.ts';
import { readVersioning } from '../s3/settings/settings.ts';
import type { Account } from './account.ts';
import { readAcl } from './settings/acl.ts';
import { deletionTrials, type DeletionTrials } from './deletion-trial.ts';
import { unlessLacking } from './errors.ts';
import { plainMarks } from './marks.ts';
import { isEmpty, plainObjects } from './objects.ts';
import { blockPublicAcls } from './settings/public-access.ts';
import type { BareServer } from './scratch.ts';
import type { UnsignedRights } from './unsigned.ts';
import { reservedNameOf } from '../own-buckets.ts';

/** Buckets on a server whose names other accounts may share, and of which nothing else is known. */
export class PlainBuckets extends S3Buckets {
  readonly #client: ApiClient;
  readonly #account: Account;
  readonly #unsigned: UnsignedRights;
  readonly #deletionTrials: DeletionTrials;

  constructor(server: BareServer, records: RecordApi, unsigned: UnsignedRights) {
    const { client, account } = server;
    super(client, { listings: account.listings, openMark: plainMarks(client, account, records) });
    this.#client = client;
    this.#account = account;
    this.#unsigned = unsigned;
    this.#deletionTrials = deletionTrials(server);
  }

  override findByName(name: string): Promise<FoundBucket | undefined> {
    return this.#ifOurs(name, super.findByName(name));
  }

  override findById(id: string): Promise<FoundBucket | undefined> {
    return this.#ifOurs(id, super.findById(id));
  }

  override async emptySince({ id }: FoundBucket): Promise<Date | undefined> {
    return (await this.#isEmpty(id)) ? creationOf(await this.#account.listings.fresh(), id) : undefined;
  }

  override async create(bucket: NewBucket): Promise<string> {
    if (reservedNameOf(bucket.name) !== bucket.name) {
      const message = `bucket ${bucket.name} has the form of Tenantry's own: choose another name`;
      throw permanent('Protected', message, ['spec', 'name']);
    }
    await this.#account.create(bucket);
    // If this fails, the block is put on before any key may write.
    await this.blockAcls(bucket.name).catch(() => undefined);
    return bucket.name;
  }

  override async hasObjectLock(name: string): Promise<boolean> {
    return (await unlessLacking(super.hasObjectLock(name))) ?? false;
  }

  override async hasSuspendedVersioning(name: string): Promise<boolean> {
    return (await unlessLacking(super.hasSuspendedVersioning(name))) ?? false;
  }

  /** Some servers delete a bucket with all that is in it. */
  override async remove(bucket: FoundBucket): Promise<void> {
    await this.#demandEmpty(bucket.id);
    await super.remove(bucket);
  }

  async wouldDeleteObjects({ id }: FoundBucket): Promise<boolean> {
    await this.#demandEmpty(id);
    const versioning = await unlessLacking(readVersioning(this.#client, id));
    return this.#deletionTrials[versioning?.Status ? 'withVersions' : 'plain'].recent();
  }

  /** Resolves to whether the bucket then ignores public ACLs. */
  blockAcls(name: string): Promise<boolean> {
    return blockPublicAcls(this.#client, name, () => this.#isEmpty(name));
  }

  async aclOf(name: string): Promise<JsonObject[]> {
    return (await unlessLacking(readAcl(this.#client, name))) ?? [];
  }

  unsignedRightsOf(name: string, policy: JsonObject | undefined): Promise<JsonObject[]> {
    return this.#unsigned.on(name, policy);
  }

  async #demandEmpty(name: string): Promise<void> {
    if (!(await this.#isEmpty(name))) throw permanent('InUse', 'it is still in use: it holds objects');
  }

  async #isEmpty(name: string): Promise<boolean> {
    return isEmpty(plainObjects(this.#client, name, await this.#client.connection.rootKeys()));
  }

  async #ifOurs(name: string, finding: Promise<FoundBucket | undefined>): Promise<FoundBucket | undefined> {
    const found = await finding.catch(asFailure);
    const isRefused = found instanceof Failure && ['AccessDenied', 'WrongRegion'].includes(found.reason);
    if (!found || (found instanceof Failure && !isRefused) || (await this.#account.owns(name))) return finding;
    const notOurs = `bucket ${name} is not among those that the key in credsSecret lists`;
    const fix = 'choose another name, or in a cluster naming: Suffixed';
    const failure = isRefused
      ? permanent('NameConflict', `${notOurs}, so another account has that name: ${fix}`)
      : transient('NameConflict', `${notOurs}. If that lasts, it is another account's: ${fix}`);
    throw failure.with({ code: NAME_TAKEN });
  }
}

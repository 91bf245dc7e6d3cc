import pLimit from 'p-limit';
import { canonicalRules } from '../../s3-documents/lifecycle.ts';
import { elements, textOf } from '../../s3-documents/xml.ts';
import type { LifecycleRule } from '../../schemas/kinds/bucket/lifecycle.ts';
import { PROOF_BUCKET } from '../../schemas/kinds/tier/tier.ts';
import type { Trial, TrialApi } from '../contract/tiers.ts';
import type { ApiClient } from '../http/api-client.ts';
import { readSubresource } from './client.ts';
import { s3Lifecycle } from './settings/settings.ts';
import { headerOf } from '../http/transport.ts';

const contentOf = (attempt: string): string => `Tenantry sent this through a tier to see it work: ${attempt}\n`;

/**
 * Each tier on trial has one rule and one object in a bucket that all share. The bucket stays: a server refuses to
 * delete it until its scanner has forgotten the object, which can take hours.
 */
export class TierTrials implements TrialApi {
  readonly #client: ApiClient;
  readonly #registeredTiers: () => Promise<string[]>;
  readonly #oneAtATime = pLimit(1);

  constructor(client: ApiClient, registeredTiers: () => Promise<string[]>) {
    this.#client = client;
    this.#registeredTiers = registeredTiers;
  }

  async find(tier: string): Promise<Trial | undefined> {
    const objects = await this.#objectsOf(tier);
    if (!objects) return undefined;
    const hasRule = (await this.#rules()).some(({ id }) => id === tier);
    const [object] = objects;
    return object || hasRule ? { ...object, hasRule } : undefined;
  }

  start(tier: string, attempt: string): Promise<void> {
    return this.#oneAtATime(async () => {
      const path = [PROOF_BUCKET];
      await this.#client.send({ operation: 'create bucket', method: 'PUT', path, absent: ['BucketAlreadyOwnedByYou'] });
      await this.#deleteObjects(tier);
      // A server moves an object at once only if the rule is there before it.
      await this.#setRule(tier, { id: tier, prefix: `${tier}/`, transitions: [{ days: 0, storageClass: tier }] });
      await this.#client.send({
        operation: 'write trial object',
        method: 'PUT',
        path: [PROOF_BUCKET, tier, attempt],
        body: contentOf(attempt),
      });
    });
  }

  async readsBack(tier: string, attempt: string): Promise<boolean> {
    const path = [PROOF_BUCKET, tier, attempt];
    const reply = await this.#client.send({ operation: 'read trial object', method: 'GET', path });
    return reply?.body.toString() === contentOf(attempt);
  }

  clear(tier: string): Promise<void> {
    return this.#oneAtATime(async () => {
      await this.#deleteObjects(tier);
      await this.#setRule(tier, undefined);
    });
  }

  /** Undefined without the bucket, or the right to look. */
  async #objectsOf(tier: string): Promise<{ attempt: string; hasMoved: boolean }[] | undefined> {
    const call = readSubresource(PROOF_BUCKET, 'objects', 'NoSuchBucket', 'AccessDenied');
    const query = { 'list-type': '2', prefix: `${tier}/` };
    const listing = await this.#client.xml({ ...call, query }, 'ListBucketResult');
    return (
      listing &&
      elements(listing, 'Contents').map((object) => ({
        attempt: textOf(object, 'Key').slice(query.prefix.length),
        hasMoved: textOf(object, 'StorageClass') === tier,
      }))
    );
  }

  /** The server deletes the remote's copy too. By version, because site replication turns versioning on. */
  async #deleteObjects(tier: string): Promise<void> {
    for (const { attempt } of (await this.#objectsOf(tier)) ?? []) {
      const path = [PROOF_BUCKET, tier, attempt];
      const reply = await this.#client
        .send({ operation: 'look at trial object', method: 'HEAD', path })
        .catch(() => undefined);
      const versionId = reply && headerOf(reply, 'x-amz-version-id');
      const query = versionId ? { versionId } : undefined;
      await this.#client.send({ operation: 'delete trial object', method: 'DELETE', path, query });
    }
  }

  async #rules(): Promise<LifecycleRule[]> {
    return (await s3Lifecycle(this.#client).read(PROOF_BUCKET)) ?? [];
  }

  async #setRule(tier: string, rule: LifecycleRule | undefined): Promise<void> {
    const others = (await this.#rules()).filter(({ id }) => id !== tier);
    // A rule for a tier that has gone would get the whole document refused.
    const registered = others.length > 0 ? await this.#registeredTiers() : [];
    const rules = [...others.filter(({ id = '' }) => registered.includes(id)), ...(rule ? [rule] : [])];
    await s3Lifecycle(this.#client).write(PROOF_BUCKET, rules.length > 0 ? canonicalRules(rules) : undefined);
  }
}

import { isDeepStrictEqual as equal } from 'node:util';
import { asFailure, stale } from '../../failures/failure.ts';
import type { Address, ObservedClaim } from '../../functions/claims/compose-claim.ts';
import { CORE, pathOf } from '../../kube/api.ts';
import { isNotFound, saving } from '../../kube/client.ts';
import type { Informer } from '../../kube/informer.ts';
import { CLAIMED_LABEL, isClaimed, isTakenUp, type Claim } from '../../schemas/claims/claim.ts';
import { isLeaving, keyOf, ownerReferenceTo, recode, type KubeObject } from '../../schemas/resource.ts';
import { informerOf, type Services } from '../controllers/services.ts';

type Bucket = NonNullable<ObservedClaim['bucket']>;

/** Undefined for a Secret that this Bucket did not write. */
function addressIn({ metadata, data = {} }: KubeObject, bucket: Bucket): Address | undefined {
  const values = recode(data, 'base64', 'utf8');
  const { BUCKET_NAME: name, BUCKET_HOST: host, BUCKET_PORT: port, AWS_REGION: region } = values;
  const isOwned = metadata.ownerReferences?.some(({ uid }) => uid === bucket.metadata.uid);
  return isOwned && name && host && port && region ? { bucket: name, host, port, region } : undefined;
}

/** A claim's Bucket, ConfigMap and Secret in the cluster. Each has the claim's name. */
export class ClaimChildren {
  readonly buckets: Informer;
  /** Only those of claims, since of other ConfigMaps the worker keeps no data. */
  readonly configMaps: Informer;
  readonly #services: Services;
  /** By claim, so that a resync reads no Secret that is unchanged. */
  readonly #addresses = new Map<string, { version: string | undefined; address: Address | undefined }>();

  constructor(services: Services) {
    this.#services = services;
    this.buckets = services.view.items.Bucket as unknown as Informer;
    this.configMaps = informerOf(services, CORE.ConfigMap, { labelSelector: CLAIMED_LABEL });
  }

  forget(claim: Claim): void {
    this.#addresses.delete(keyOf(claim));
  }

  /** The cache lacks a Bucket that is on another shard's store, and one that it has yet to hear of. */
  async bucketOf(claim: Claim): Promise<Bucket | undefined> {
    const { namespace, name } = claim.metadata;
    const cached = this.buckets.cache.get(keyOf(claim));
    const found =
      cached ??
      (isTakenUp(claim) ? await this.#services.client.find(this.buckets.resource, namespace, name) : undefined);
    return found as Bucket | undefined;
  }

  configMapOf(claim: Claim): KubeObject | undefined {
    return this.configMaps.cache.get(keyOf(claim)) ?? this.#services.view.inputs.ConfigMap.cache.get(keyOf(claim));
  }

  /** From the Secret that the Bucket wrote. Its key goes no further than this. */
  async addressOf(claim: Claim, bucket: Bucket | undefined): Promise<Address | undefined> {
    const [{ client, view }, { namespace, name }] = [this.#services, claim.metadata];
    const version = view.inputs.Secret.cache.get(keyOf(claim))?.metadata.resourceVersion;
    if (!bucket || !isClaimed(bucket) || isLeaving(bucket) || !version) return undefined;
    const known = this.#addresses.get(keyOf(claim));
    if (known?.version === version && known.address?.bucket === bucket.status?.bucketName) return known.address;
    if (bucket.status?.phase !== 'Ready' && !known) return undefined;
    const secret = await client.find(CORE.Secret, namespace, name);
    const address = secret && addressIn(secret, bucket);
    this.#addresses.set(keyOf(claim), { version: secret?.metadata.resourceVersion, address });
    return address;
  }

  /** A change names the version that was seen, so that it never brings back a child that has just gone. */
  async write(claim: Claim, wanted: KubeObject, existing: KubeObject | undefined): Promise<void> {
    const [informer, field] =
      wanted.kind === 'Bucket' ? [this.buckets, 'spec' as const] : [this.configMaps, 'data' as const];
    const [{ namespace, name }, { resource }] = [wanted.metadata, informer];
    const isOwned = existing?.metadata.ownerReferences?.some(({ uid }) => uid === claim.metadata.uid);
    if (existing && equal(existing[field], wanted[field]) && isOwned) return;
    const [operation, ownerReferences] = [`write ${wanted.kind} ${name}`, [ownerReferenceTo(claim)]];
    const changes = [
      { op: 'replace', path: '/metadata/resourceVersion', value: existing?.metadata.resourceVersion },
      { op: 'add', path: '/metadata/ownerReferences', value: ownerReferences },
      { op: 'add', path: `/${field}`, value: wanted[field] },
    ];
    const owned: KubeObject = { ...wanted, metadata: { ...wanted.metadata, ownerReferences } };
    const request = existing
      ? {
          operation,
          method: 'PATCH',
          path: pathOf(resource, namespace, name),
          body: changes,
          contentType: 'application/json-patch+json',
        }
      : saving(operation, resource, namespace, owned);
    try {
      informer.learn(await this.#services.client.request(request));
    } catch (error) {
      throw existing && isNotFound(error) ? stale(asFailure(error).message) : error;
    }
  }
}

// The built-in host of ObjectBucketClaims. It runs whichever host has the Tenants.
import { isDeepStrictEqual as equal } from 'node:util';
import { asFailure, type Failure } from '../../failures/failure.ts';
import { composeClaim, statusOf, type ObservedClaim } from '../../functions/claims/compose-claim.ts';
import { termsOfClass } from '../../functions/claims/options.ts';
import { Informer } from '../../kube/informer.ts';
import { ObjectWriter } from '../../kube/writes.ts';
import {
  CLAIM_FINALIZER,
  CLAIMS,
  isClaimed,
  isOurClaim,
  isTakenUp,
  STORAGE_CLASSES,
  type Claim,
  type ClaimStatus,
  type StorageClass,
} from '../../schemas/claims/claim.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import { isLeaving, keyOf, objectKey, type KubeObject } from '../../schemas/resource.ts';
import { informerOf, type Services } from '../controllers/services.ts';
import { ClaimChildren } from './claim-children.ts';

/** Most Buckets are Ready within this time, and their claims then need only one status. */
const FIRST_STATUS_MS = 15_000;

const classKeyOf = ({ spec }: Claim): string => objectKey('', String(spec?.storageClassName ?? ''));

/** What of a Bucket its claim depends on. Its status changes several times on the way to Ready. */
function summaryOf(object: KubeObject | undefined): string {
  const { metadata, status } = (object ?? {}) as Partial<Item>;
  return [
    metadata?.uid,
    metadata?.generation,
    metadata?.deletionTimestamp,
    status?.observedGeneration,
    status?.reason,
    status?.message,
  ].join();
}

class ClaimDriver {
  readonly claims: Informer<Claim>;
  readonly classes: Informer<StorageClass>;
  readonly children: ClaimChildren;
  /** By claim, the gist of the last status that was sent. */
  readonly told = new Map<string, string>();
  readonly #services: Services;

  constructor(services: Services) {
    this.claims = informerOf<Claim>(services, CLAIMS, { optional: true, termsOf: (claim) => [classKeyOf(claim)] });
    this.classes = new Informer(services.client, STORAGE_CLASSES, { namespaces: [] }, services.log);
    this.children = new ClaimChildren(services);
    this.#services = services;
  }

  /** A claim is in the shard of its Bucket, and until it has one, of the store that its class names. */
  storeOf(claim: Claim): string {
    const bucket = this.children.buckets.cache.get(keyOf(claim));
    if (bucket) return storeKeyOf(bucket as Item);
    const storageClass = this.classes.cache.get(classKeyOf(claim));
    const { namespace, name = '' } = storageClass ? termsOfClass(storageClass).storeRef : {};
    return objectKey(namespace, name);
  }

  async sync(claim: Claim): Promise<Failure | undefined> {
    const { client, view, settings } = this.#services;
    const storageClass = this.classes.cache.get(classKeyOf(claim));
    // A claim that we took up must be able to go, even if another provisioner has taken it up since.
    if (isLeaving(claim) ? !isTakenUp(claim) : !isOurClaim(claim, storageClass)) return undefined;
    const bucket = await this.children.bucketOf(claim);
    if (bucket && !view.shard.isOpen(storeKeyOf(bucket))) return undefined;
    const writer = new ObjectWriter(client, this.claims, claim);
    const isDone = isLeaving(claim) && (!bucket || !isClaimed(bucket) || claim.metadata.finalizers?.includes('orphan'));
    await writer.setFinalizer(CLAIM_FINALIZER, !isDone);
    if (isDone) return undefined;
    if (isLeaving(claim) && bucket && !isLeaving(bucket))
      return void (await client.delete(this.children.buckets.resource, bucket));

    const observed: ObservedClaim = {
      claim,
      storageClass,
      bucket,
      configMap: this.children.configMapOf(claim),
      address: await this.children.addressOf(claim, bucket),
      hasClusterId: settings.clusterId !== undefined,
    };
    const desired = composeClaim(observed, new Date());
    const failure = await this.#writeChildren(observed, desired).then(() => undefined, asFailure);
    if (failure?.severity === 'stale') return failure;
    await this.#publish(writer, failure ? statusOf(observed, failure.toVerdict([]), new Date()) : desired.status);
    return failure;
  }

  async #writeChildren(observed: ObservedClaim, { bucket, configMap }: ReturnType<typeof composeClaim>): Promise<void> {
    const { claim } = observed;
    if (bucket) await this.children.write(claim, bucket, observed.bucket);
    if (configMap) await this.children.write(claim, configMap, observed.configMap);
    if (!bucket || !observed.bucket || !isLeaving(observed.bucket)) return;
    const message = `bucket ${observed.bucket.status?.bucketName} stays, since deleting it could lose objects. A claim of this name finds it again`;
    await this.#services.events.recordNow(claim, { type: 'Warning', reason: 'LeftBehind', message });
  }

  async #publish(writer: ObjectWriter<Claim>, status: ClaimStatus): Promise<void> {
    const [claim, { phase, reason, message }] = [writer.object, status];
    const waitMs = Date.parse(claim.metadata.creationTimestamp ?? '') + FIRST_STATUS_MS - Date.now();
    if (!claim.status && reason === 'Progressing' && waitMs > 0 && waitMs <= FIRST_STATUS_MS)
      return void setTimeout(() => this.#services.dispatcher.wake(claim, 'normal'), waitMs).unref();
    // NooBaa's CRD keeps only the phase of a status. So the reason is also told in an Event, and is not sent again.
    const [told, now] = [this.told.get(keyOf(claim)), [phase, reason, message].join()];
    if (told === now && equal(claim.status, { phase })) return;
    await writer.setStatus(status);
    this.told.set(keyOf(claim), now);
    const isNew = told === undefined ? claim.status?.phase !== phase : told !== now;
    if (phase === 'Failed' && isNew) this.#services.events.record(claim, { type: 'Warning', reason, message });
  }
}

/** Adds ObjectBucketClaims to what a worker reconciles. */
export async function addClaims(services: Services, signal: AbortSignal): Promise<void> {
  const driver = new ClaimDriver(services);
  const { claims, classes, children } = driver;
  await Promise.all([claims, classes, children.configMaps].map((informer) => informer.start(signal)));
  if (!claims.served)
    services.log.warn('the cluster has no ObjectBucketClaim kind yet: apply tenantry crds --object-bucket-claims');
  const wake = services.dispatcher.addChore<Claim>(CLAIMS.kind, {
    cache: claims.cache,
    storeOf: (claim) => driver.storeOf(claim),
    laneOf: () => 'claims',
    reconcile: (claim) => driver.sync(claim),
  });
  const wakeNamesake = (before?: KubeObject, after?: KubeObject): void =>
    wake(claims.cache.get(keyOf((after ?? before) as KubeObject)));
  const intentOf = (claim?: Claim): string =>
    [
      claim?.metadata.uid,
      claim?.metadata.generation,
      claim?.metadata.deletionTimestamp,
      claim?.metadata.finalizers?.filter((one) => one !== CLAIM_FINALIZER),
    ].join();

  claims.cache.onChange((before, after) => {
    if (intentOf(before) !== intentOf(after)) wake(after);
    if (!before || after) return;
    children.forget(before);
    driver.told.delete(keyOf(before));
  });
  classes.cache.onChange((before, after) => {
    for (const claim of claims.cache.find(keyOf((after ?? before) as KubeObject))) wake(claim);
  });
  children.buckets.cache.onChange(
    (before, after) => summaryOf(before) !== summaryOf(after) && wakeNamesake(before, after),
  );
  for (const { cache } of [children.configMaps, ...Object.values(services.view.inputs)]) cache.onChange(wakeNamesake);
}

// `tenantry tier verify`: whether each version on a tier can still be read through the server.
import { createHash } from 'node:crypto';
import type { BucketObjects, Headers } from '../backends/contract/objects.ts';
import { forEach } from '../concurrency/in-flight.ts';
import { asFailure } from '../failures/failure.ts';
import { checkedHistories } from '../objects/histories.ts';
import { Pace } from '../objects/pace.ts';
import { etagOfParts, partSizesOf, partCountIn } from '../objects/parts.ts';
import { Progress, type Amount } from '../objects/progress.ts';
import { Spool } from '../objects/spool.ts';
import { streamOf } from '../objects/transfer.ts';
import { withoutDetails } from '../objects/versions.ts';
import { addTo, asMoved, classesIn, ENCRYPTION, isBeingRestored, isOn, lookAtListed } from './moved.ts';
import { nothing, openBucket, RESTORE, wasAnswered } from './moved.ts';
import type { Moved, Problem, TierBucket } from './moved.ts';
import type { OpenTier, TierOptions } from './open.ts';
import { faultIn, isOfRemote, MOST_REMOTE_FAULTS, READ_FAULTS, type ReadFault } from './read-faults.ts';

export interface VerifyOptions extends TierOptions {
  readAll?: boolean;
}

export interface VerifyReport {
  tier: string;
  store: string;
  onTier: Amount;
  readable: Amount;
  /** Those that were not tried, because the remote had stopped answering or refused the key. */
  unasked: Amount;
  unreadable: Spool<Problem<ReadFault>>;
}

/** An empty object has no last byte to ask for, and RustFS lists an encrypted one with its stored size. */
const MOST_STORED_FOR_EMPTY = 64;

/** `unexplained`: the read failed, and the server did not say why. */
type Outcome = ReadFault | 'readable' | 'gone' | 'unexplained';

class Verification {
  readonly report: VerifyReport;
  readonly #tier: OpenTier;
  readonly #options: VerifyOptions;
  readonly #pace: Pace;
  readonly #buckets = new Map<string, TierBucket>();
  readonly #unexplained = new Spool<[bucket: string, Moved]>();
  /** A version that was read. While it still can be, the remote is up and takes the key. */
  #witness: { objects: BucketObjects; version: Moved } | undefined;
  #remoteFaultsInARow = 0;

  constructor(tier: OpenTier, options: VerifyOptions) {
    this.#tier = tier;
    this.#options = options;
    this.#pace = new Pace(options.bwlimit);
    const amounts = { onTier: nothing(), readable: nothing(), unasked: nothing() };
    this.report = { tier: tier.name, store: tier.store, ...amounts, unreadable: new Spool() };
  }

  async checkBucket(name: string): Promise<void> {
    const bucket = await openBucket(this.#tier, name);
    this.#buckets.set(name, bucket);
    const [moved, total] = [new Spool<Moved>(), nothing()];
    for await (const { key, versions } of checkedHistories({ ...bucket, isBrief: true })) {
      for (const version of versions.filter((one) => isOn(this.#tier.name, one))) {
        moved.add(asMoved(bucket, key, withoutDetails(version)));
        addTo(total, version.size);
      }
    }
    addTo(this.report.onTier, total.bytes, total.objects);
    const progress = new Progress(name, total);
    const check = async (version: Moved): Promise<void> => {
      if (this.#remoteFaultsInARow >= MOST_REMOTE_FAULTS) return addTo(this.report.unasked, version.size);
      const outcome = await this.#try(bucket.objects, version);
      if (outcome === 'unexplained') this.#unexplained.add([name, version]);
      else this.#note(name, version, outcome);
      progress.add(1, version.size);
    };
    await forEach(moved.entries(), this.#options.transfers, check).finally(() => progress.end());
  }

  /** A version is lost if it fails again between two reads of the witness that both succeed. */
  async explainTheRest(): Promise<void> {
    const isRemoteUp = async (): Promise<boolean> =>
      (await this.#witness?.objects.readEnd(this.#witness.version).then(
        () => true,
        () => false,
      )) ?? false;
    await forEach(this.#unexplained.entries(), this.#options.transfers, async ([name, version]) => {
      if (!(await isRemoteUp())) return this.#note(name, version, 'remoteUnusable');
      const outcome = await this.#try((this.#buckets.get(name) as TierBucket).objects, version);
      if (outcome !== 'unexplained') return this.#note(name, version, outcome);
      this.#note(name, version, (await isRemoteUp()) ? 'lost' : 'remoteUnusable');
    });
  }

  #note(bucket: string, { key, id, size }: Moved, outcome: Exclude<Outcome, 'unexplained'>): void {
    const { onTier, readable, unreadable } = this.report;
    if (outcome === 'gone') addTo(onTier, -size, -1);
    else if (outcome === 'readable') addTo(readable, size);
    else unreadable.add({ bucket, key, versionId: id, cause: outcome, message: READ_FAULTS[outcome] });
  }

  async #try(objects: BucketObjects, version: Moved): Promise<Outcome> {
    const outcome = await this.#read(objects, version)
      .catch((error: unknown) => this.#explain(objects, version, error))
      .catch((error: unknown) => (wasAnswered(error) ? 'failed' : Promise.reject(error as Error)));
    if (isOfRemote(outcome)) this.#remoteFaultsInARow++;
    // An empty object is served without a call to the remote.
    if (outcome !== 'readable' || version.size === 0) return outcome;
    this.#remoteFaultsInARow = 0;
    if (version.size > (this.#witness?.version.size ?? 0)) this.#witness = { objects, version };
    return outcome;
  }

  async #read(objects: BucketObjects, version: Moved): Promise<Outcome> {
    const isQuick = !this.#options.readAll && version.size > MOST_STORED_FOR_EMPTY;
    const headers = await (isQuick ? objects.readEnd(version) : lookAtListed(objects, version));
    if (typeof headers === 'string') return headers;
    if (RESTORE in headers && !isBeingRestored(headers)) return 'restored';
    return isQuick || (await this.#hasItsBytes(objects, version, headers)) ? 'readable' : 'damaged';
  }

  /** A failed read is let go only if the version is gone, or has left the tier meanwhile and now can be read. */
  async #explain(objects: BucketObjects, version: Moved, error: unknown): Promise<Outcome> {
    const headers = await lookAtListed(objects, version);
    if (typeof headers === 'string') return headers;
    const hasLeft = !classesIn(headers).includes(this.#tier.name);
    if (hasLeft && (await this.#read(objects, version).catch(() => undefined)) === 'readable') return 'gone';
    return faultIn(asFailure(error), headers) ?? 'unexplained';
  }

  /** Reads it all. Where the ETag is no MD5, the object is encrypted, and the server's decryption checks each byte. */
  async #hasItsBytes(objects: BucketObjects, version: Moved, headers: Headers): Promise<boolean> {
    const size = Number(headers['content-length']);
    if (size === 0) return (await objects.get(version)).body.length === 0;
    const isInParts = partCountIn(version.etag) > 0;
    const reading = { from: objects, key: version.key, version, onRead: (bytes: number) => this.#pace.pass(bytes) };
    const md5s: string[] = [];
    let start = 0;
    for (const length of await partSizesOf(objects, version, headers)) {
      const hash = createHash('md5');
      for await (const piece of streamOf(reading, start, length).pieces) hash.update(piece);
      md5s.push(hash.digest('hex'));
      start += length;
    }
    return ENCRYPTION in headers || (isInParts ? etagOfParts(md5s) : md5s[0]) === version.etag;
  }
}

export async function verifyTier(tier: OpenTier, options: VerifyOptions): Promise<VerifyReport> {
  const verification = new Verification(tier, options);
  for (const name of tier.buckets) await verification.checkBucket(name);
  await verification.explainTheRest();
  return verification.report;
}

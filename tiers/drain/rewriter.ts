// Rewrites the planned versions, each after a fresh look, and proves each.
import pLimit from 'p-limit';
import { isDeepStrictEqual as equal } from 'node:util';
import type { Headers, Tags } from '../../backends/contract/objects.ts';
import { forEach } from '../../concurrency/in-flight.ts';
import { asFailure, Failure } from '../../failures/failure.ts';
import { checksumsIn, lostHeaders } from '../../objects/headers.ts';
import { Pace } from '../../objects/pace.ts';
import { partCountIn } from '../../objects/parts.ts';
import { Progress } from '../../objects/progress.ts';
import { Spool } from '../../objects/spool.ts';
import { hasId, isSameSecond } from '../../objects/versions.ts';
import { addTo, areOf, classesIn, lookAt, lookOnTier, nothing, type Problem } from '../moved.ts';
import { faultIn, isOfRemote, MOST_REMOTE_FAULTS, READ_FAULTS, type ReadFault } from '../read-faults.ts';
import { differences } from './proof.ts';
import { writeBack, type Rewrite } from './rewrite.ts';
import type { Run } from './run.ts';
import { caseOf, type BucketSurvey, type Planned } from './survey.ts';
import { encryptionAfter, isSafeBesideWriters, wayOf } from './ways.ts';

/** `failed`: the version is as it was. `differs`: it was rewritten, and its proof failed. */
export type DrainFault = ReadFault | 'failed' | 'differs';

type Fault = Pick<Problem<DrainFault>, 'cause' | 'message'>;
type Outcome = 'rewritten' | 'left' | Fault;

const LARGE_BYTES = 4 * 2 ** 20;
/** This bounds the memory that relays take, and how long the readers of a key wait for its copy. */
const LARGE_AT_ONCE = 2;

/** Rewrites that the server treats alike. */
function shapeOf(rewrite: Rewrite): string {
  const { bucket, headers, tags, version } = rewrite;
  const has = [hasId(version), partCountIn(version.etag) > 0, Object.keys(tags).length > 0, 'expires' in headers];
  return [
    wayOf(rewrite),
    bucket.versioning,
    encryptionAfter(rewrite),
    ...Object.keys(checksumsIn(headers)),
    ...has,
  ].join();
}

export class Rewriter {
  readonly rewritten = nothing();
  readonly problems = new Spool<Problem<DrainFault>>();
  /** Why nothing more is rewritten. */
  stoppedBy: 'proof' | 'faults' | undefined;
  readonly #run: Run;
  readonly #pace: Pace;
  readonly #large = pLimit(LARGE_AT_ONCE);
  readonly #firstOfShape = pLimit(1);
  readonly #provedShapes = new Set<string>();
  #faultsInARow = 0;

  constructor(run: Run) {
    this.#run = run;
    this.#pace = new Pace(run.options.bwlimit);
  }

  /** A key's versions go one by one, since each takes the key's lock. */
  async drain(bucket: BucketSurvey): Promise<void> {
    const progress = new Progress(bucket.name, bucket.toRewrite);
    await forEach(bucket.plan.entries(), this.#run.options.transfers, async ({ versions }) => {
      for (const version of versions) {
        if (this.stoppedBy) return;
        const inTurn = (): Promise<Outcome> => this.#rewrite(bucket, version, progress);
        this.#note(bucket.name, version, await (version.size > LARGE_BYTES ? this.#large(inTurn) : inTurn()));
        progress.add(1, 0);
      }
    }).finally(() => progress.end());
  }

  #note(bucket: string, { key, id, size }: Planned, outcome: Outcome): void {
    if (outcome === 'left') return;
    if (outcome === 'rewritten') {
      this.#faultsInARow = 0;
      return addTo(this.rewritten, size);
    }
    this.problems.add({ bucket, key, versionId: id, ...outcome });
    if (isOfRemote(outcome.cause) && ++this.#faultsInARow >= MOST_REMOTE_FAULTS) this.stoppedBy ??= 'faults';
  }

  async #rewrite(bucket: BucketSurvey, version: Planned, progress: Progress): Promise<Outcome> {
    const onBytes = (bytes: number): Promise<void> => {
      progress.add(0, bytes);
      return this.#pace.pass(bytes);
    };
    try {
      // A copy waits for its turn first, so that the look at the version is fresh when it starts.
      const isOneRequest = partCountIn(version.etag) === 0 && version.size <= this.#run.rules.mostCopyBytes;
      if (isOneRequest) await onBytes(version.size);
      const prepare = (): Promise<Rewrite | undefined> =>
        this.#prepare(bucket, version, isOneRequest ? async () => {} : onBytes);
      const rewrite = await prepare();
      if (!rewrite) return 'left';
      const shape = shapeOf(rewrite);
      if (this.#provedShapes.has(shape)) return await this.#writeAndProve(rewrite);
      // The first of each shape goes alone, so that a server which gets that shape wrong does so once.
      const attempt = async (): Promise<Outcome> => {
        const fresh = await prepare();
        return fresh ? this.#writeAndProve(fresh) : 'left';
      };
      return (
        (await this.#firstOfShape(async () => (this.#provedShapes.has(shape) ? undefined : attempt()))) ??
        (await attempt())
      );
    } catch (error) {
      // The server itself did not answer a look, so whatever is left would fail too.
      if (++this.#faultsInARow >= MOST_REMOTE_FAULTS) this.stoppedBy ??= 'faults';
      return { cause: 'failed', message: (error as Error).message };
    }
  }

  async #prepare(bucket: BucketSurvey, version: Planned, onBytes: Rewrite['onBytes']): Promise<Rewrite | undefined> {
    const [run, { objects }] = [this.#run, bucket];
    if (this.stoppedBy) return undefined;
    const one = await caseOf(run, bucket, version);
    if (one === 'gone' || run.leaves(bucket.name, version, one) || one === 'needsKey') return undefined;
    // A copy takes the tags along by itself, and the list may show tags that a HEAD does not count.
    const tagsNow = async (headers: Headers): Promise<Tags> =>
      wayOf(one) !== 'copy' || version.tags || 'x-amz-tagging-count' in headers ? objects.tags(version) : {};
    const tags = await tagsNow(one.headers);
    const lastLook = async (): Promise<void> => {
      const now = await lookOnTier(run.tier.name, objects, version);
      if (typeof now === 'string' || lostHeaders(one.headers, now).length > 0 || !equal(await tagsNow(now), tags))
        throw new Error('it was changed during the drain, and was left as it is');
    };
    return { ...one, objects, version, tags, onBytes, lastLook };
  }

  async #writeAndProve(rewrite: Rewrite): Promise<Outcome> {
    const { objects, version, date = 0 } = rewrite;
    const failure = await writeBack(rewrite).catch((error: unknown) => error as Error);
    const after = await lookAt(objects, version);
    const isReplaced = typeof after === 'string' || !isSameSecond(after['last-modified'], date / 1000);
    if (failure && typeof after !== 'string' && areOf(version, after) && classesIn(after).includes(this.#run.tier.name))
      return this.#faultOf(failure, rewrite);
    // An app has deleted or replaced the version. After a write that succeeded, that is believed only where apps may write.
    if (isReplaced && (failure || (isSafeBesideWriters(rewrite) && (after === 'gone' || !hasId(version)))))
      return 'left';
    // What is left after a failure is a reply that was lost, or another drain's work, and both need the proof.
    const found = typeof after === 'string' ? ['it is no longer there'] : await this.#differences(rewrite, after);
    if (found === undefined) return 'left';
    if (found.length > 0) {
      this.stoppedBy = 'proof';
      return { cause: 'differs', message: `it is not as it was before the rewrite: ${found.join('; ')}` };
    }
    this.#provedShapes.add(shapeOf(rewrite));
    return 'rewritten';
  }

  /** Undefined if an app deleted or replaced the version during its proof. */
  async #differences(rewrite: Rewrite, after: Headers): Promise<string[] | undefined> {
    const found = await differences(this.#run.tier.name, rewrite, after).catch((error: unknown) => [
      `it could not be read back: ${(error as Error).message}`,
    ]);
    if (found.length === 0) return found;
    const now = await lookAt(rewrite.objects, rewrite.version);
    return typeof now === 'string' || now['last-modified'] !== after['last-modified'] ? undefined : found;
  }

  /** A read tells a version that the remote has lost from a write that the server has refused. */
  async #faultOf(failure: Error, { objects, version, headers }: Rewrite): Promise<Fault> {
    const unread =
      failure instanceof Failure &&
      headers['content-length'] !== '0' &&
      (await objects.readEnd(version).catch(asFailure));
    const cause = unread ? faultIn(unread, headers) : undefined;
    if (cause) return { cause, message: READ_FAULTS[cause] };
    return { cause: 'failed', message: unread ? 'it cannot be read: tier verify says why' : failure.message };
  }
}

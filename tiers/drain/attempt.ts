// One version's turn: a fresh look, the rewrite, and what came of it.
import { isDeepStrictEqual as equal } from 'node:util';
import type { Headers, Tags } from '../../backends/contract/objects.ts';
import { comesToHold } from '../../concurrency/comes-to-hold.ts';
import { asFailure, Failure } from '../../failures/failure.ts';
import { lostHeaders } from '../../objects/headers.ts';
import { hasId, isSameSecond } from '../../objects/versions.ts';
import { areOf, classesIn, lookAt, lookOnTier, type Problem } from '../moved.ts';
import { faultIn, READ_FAULTS, type ReadFault } from '../read-faults.ts';
import { differences } from './proof.ts';
import { writeBack, type Rewrite } from './rewrite.ts';
import type { Run } from './run.ts';
import { caseOf, type BucketSurvey, type Planned } from './survey.ts';
import { isSafeBesideWriters, wayOf } from './ways.ts';

/**
 * `failed`: the version is as it was. `differs`: it was rewritten, and its proof failed. `unproved`: it may have been
 * rewritten, and the server then gave no look at it.
 */
export type DrainFault = ReadFault | 'failed' | 'differs' | 'unproved';

/** No later run can prove a rewrite, so the look at it is worth waiting for. */
const PROOF_WAIT_MS = 10_000;

/** `skipped`: it is counted as staying, an app has deleted or replaced it, or another drain is at it. */
export type Outcome = 'rewritten' | 'skipped' | Pick<Problem<DrainFault>, 'cause' | 'message'>;

/** Undefined for a version that is to be skipped, as it is now. */
export async function prepare(
  run: Run,
  bucket: BucketSurvey,
  version: Planned,
  onBytes: Rewrite['onBytes'],
): Promise<Rewrite | undefined> {
  const { objects } = bucket;
  const one = await caseOf(run, bucket, version);
  if (one === 'gone' || run.leaves(bucket.name, version, one) || one === 'needsKey') return undefined;
  // A copy takes the tags along by itself, so there they are read only for the proof, and only if it shows any.
  const tagsWith = async (headers: Headers): Promise<Tags> =>
    wayOf(one) !== 'copy' || version.tags || 'x-amz-tagging-count' in headers ? objects.tags(version) : {};
  const tags = await tagsWith(one.headers);
  const lastLook = async (): Promise<void> => {
    const now = await lookOnTier(run.tier.name, objects, version);
    if (typeof now === 'string' || lostHeaders(one.headers, now).length > 0 || !equal(await tagsWith(now), tags))
      throw new Error('it was changed during the drain, and was left as it is');
  };
  return { ...one, objects, version, tags, onBytes, lastLook };
}

/** A read tells a version that the remote has lost from a write that the server has refused. */
async function whyNotWritten({ objects, version, headers }: Rewrite, error: Error): Promise<Outcome> {
  const isWorthARead = error instanceof Failure && headers['content-length'] !== '0';
  const unread = isWorthARead ? await objects.readEnd(version).then(() => undefined, asFailure) : undefined;
  // MinIO's copy can miss a version while another drain rewrites its key. The last list shows if the version is left.
  if (isWorthARead && !unread && error.details.code === 'NoSuchVersion') return 'skipped';
  if (!unread) return { cause: 'failed', message: error.message };
  const cause = faultIn(unread, headers);
  return cause
    ? { cause, message: READ_FAULTS[cause] }
    : { cause: 'failed', message: 'it cannot be read: tier verify says why' };
}

const differing = (found: string[]): Outcome => ({
  cause: 'differs',
  message: `it is not as it was before the rewrite: ${found.join('; ')}`,
});

/** The answer, or the last failure of a server that gave none in time. */
async function patiently<T>(ask: () => Promise<T>): Promise<T | Failure> {
  let answer!: T | Failure;
  await comesToHold(async () => !((answer = await ask().catch(asFailure)) instanceof Failure), PROOF_WAIT_MS);
  return answer;
}

function asDifference(error: unknown): string[] {
  const { severity, message } = asFailure(error);
  if (severity === 'transient') throw error;
  return [`it could not be read back: ${message}`];
}

async function prove(tier: string, rewrite: Rewrite, after: Headers): Promise<Outcome> {
  const found = await patiently(() => differences(tier, rewrite, after).catch(asDifference));
  if (!(found instanceof Failure) && found.length === 0) return 'rewritten';
  const now = await lookAt(rewrite.objects, rewrite.version).catch(() => after);
  const hasAppComeBetween = typeof now === 'string' || now['last-modified'] !== after['last-modified'];
  if (hasAppComeBetween) return 'skipped';
  return found instanceof Failure ? unproved(rewrite, found) : differing(found);
}

function unproved({ version, headers }: Rewrite, failure: Failure): Outcome {
  const was = `the ETag ${version.etag}, ${headers['content-length']} bytes and the date ${headers['last-modified']}`;
  return {
    cause: 'unproved',
    message: `it may have been rewritten, and could not be checked (${failure.message}). A later run does not check it: see that it still has ${was}`,
  };
}

/** The server's reply is not believed either way: a look at the version decides. */
export async function writeAndProve(tier: string, rewrite: Rewrite): Promise<Outcome> {
  const { version, date = 0 } = rewrite;
  const error = await writeBack(rewrite).catch((thrown: unknown) => thrown as Error);
  const after = await patiently(() => lookAt(rewrite.objects, version));
  if (after instanceof Failure) return unproved(rewrite, after);
  // A version that is gone after a write that succeeded may be our doing, unless apps may be deleting meanwhile.
  const mayBeAnApp = error !== undefined || isSafeBesideWriters(rewrite);
  if (typeof after === 'string')
    return mayBeAnApp && after === 'gone' ? 'skipped' : differing(['it can no longer be looked at']);
  if (error && areOf(version, after) && classesIn(after).includes(tier)) return whyNotWritten(rewrite, error);
  const isReplaced = !hasId(version) && !isSameSecond(after['last-modified'], date / 1000);
  // After an error, what is left is a reply that was lost or another drain's work, and both need the proof.
  return isReplaced && mayBeAnApp ? 'skipped' : prove(tier, rewrite, after);
}

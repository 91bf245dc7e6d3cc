// `tenantry tier drain`: look, refuse or rewrite, and look again.
import { asFailure, Failure } from '../../failures/failure.ts';
import { checkedHistories } from '../../objects/histories.ts';
import { sizeOf, type Amount } from '../../objects/progress.ts';
import type { Spool } from '../../objects/spool.ts';
import { Cursor } from '../../objects/versions.ts';
import { isForScanner } from '../../s3-documents/idle-rule.ts';
import { addTo, isOn, nothing, type Problem } from '../moved.ts';
import type { OpenTier } from '../open.ts';
import type { DrainFault } from './attempt.ts';
import { effectsOf, obstaclesTo, usableBytes, type Obstacle } from './obstacles.ts';
import { isInPlace } from './proof.ts';
import { Rewriter } from './rewriter.ts';
import { Run, type DrainOptions, type Staying } from './run.ts';
import { surveyBucket, type BucketSurvey } from './survey.ts';

/** What a drain has found before it writes anything. */
export interface Look {
  tier: string;
  store: string;
  /** Those with versions on the tier. */
  buckets: { name: string; onTier: Amount; toRewrite: Amount; toRelay: Amount }[];
  roomBytes: number;
  obstacles: Obstacle[];
  effects: string[];
}

export interface DrainReport extends Look {
  /** No list shows a version on the tier, no rule sends one there, and no proof failed. */
  isDone: boolean;
  rewritten: Amount;
  /** What is on the tier now. A bucket that could not be listed again counts as it was before the drain. */
  left: Amount;
  /** Why a bucket could not be listed again. */
  unlisted?: string;
  staying: Staying[];
  /** What to know before the remote is given up, once the whole tier is drained. */
  notes: string[];
  stoppedBy?: Rewriter['stoppedBy'];
  problems: Spool<Problem<DrainFault>>;
}

/** Who is told of a drain while it runs. */
export interface Watcher {
  onLook(look: Look): void;
  /** At once, since no later run can tell of it and this one may be killed. */
  onFailedProof(problem: Problem<DrainFault>): void;
}

/** Lists the bucket again, and names each key whose history is not as it was. Resolves to what is left on the tier. */
async function lookAgain({ tier }: Run, bucket: BucketSurvey, rewriter: Rewriter): Promise<Amount> {
  const left = nothing();
  const [listed, planned] = await Promise.all([
    Cursor.over(checkedHistories({ ...bucket, isBrief: true })),
    Cursor.over(bucket.plan.entries()),
  ]);
  for (let key; (key = Cursor.firstKey(listed, planned)) !== undefined;) {
    const [history, plan] = [await listed.take(key), await planned.take(key)];
    for (const version of history?.versions ?? []) if (isOn(tier.name, version)) addTo(left, version.size);
    if (!history || !plan || isInPlace(plan, history)) continue;
    const message = `its versions have another order or date than before. Oldest first, they were ${plan.order.join(', ')}`;
    rewriter.noteDisorder({ bucket: bucket.name, key, cause: 'differs', message });
  }
  return left;
}

/** Otherwise a rule that no read shows any more would send each version straight back. */
async function endRemovedRules({ tier, rules }: Run, { name, toRewrite }: BucketSurvey): Promise<void> {
  const { lifecycle } = tier.backend.settings;
  if (!rules.remembersRules || toRewrite.objects === 0) return;
  const current = await lifecycle?.read(name);
  if (!current?.some(isForScanner)) await lifecycle?.write(name, current);
}

type Rest = Pick<DrainReport, 'left' | 'unlisted'>;

/** A listing that fails ends the drain, but not its report of what came of the rewrites. */
async function drainAll(run: Run, surveys: BucketSurvey[], rewriter: Rewriter): Promise<Rest> {
  const rest: Rest = { left: nothing() };
  for (const bucket of surveys) await endRemovedRules(run, bucket);
  for (const bucket of surveys) {
    if (!rewriter.stoppedBy && !rest.unlisted) await rewriter.drain(bucket);
    const listed = rest.unlisted ? bucket.onTier : await lookAgain(run, bucket, rewriter).catch(asFailure);
    if (listed instanceof Failure) rest.unlisted = `${bucket.name}: ${listed.message}`;
    const { bytes, objects } = listed instanceof Failure ? bucket.onTier : listed;
    addTo(rest.left, bytes, objects);
  }
  return rest;
}

async function onlyCount(run: Run, surveys: BucketSurvey[], rewriter: Rewriter): Promise<Rest> {
  const left = nothing();
  // The first list alone is not enough to say that nothing is left.
  const seemsEmpty = surveys.every(({ onTier }) => onTier.objects === 0);
  for (const bucket of surveys) {
    const { bytes, objects } = seemsEmpty ? await lookAgain(run, bucket, rewriter) : bucket.onTier;
    addTo(left, bytes, objects);
  }
  return { left };
}

async function notesOn({ name, api, backend }: OpenTier): Promise<string[]> {
  const count = (await api.sizes()).find((size) => size.name === name);
  const notes = [
    count &&
      count.bytes > 0 &&
      `The server's last scan still counted ${sizeOf(count.bytes)} on ${name}. Keep the remote until its next scans have counted none: tenantry status --usage shows that.`,
    backend.capabilities.hidesNestedObjects &&
      `${backend.capabilities.title} lists no a/b while there is an object a. If your apps write such names, read those once with the remote cut off, before you empty the remote.`,
  ];
  return notes.flatMap((note) => note || []);
}

export async function drainTier(tier: OpenTier, options: DrainOptions, watcher: Watcher): Promise<DrainReport> {
  const run = new Run(tier, options, await tier.api.rewriteRules());
  const surveys: BucketSurvey[] = [];
  for (const name of tier.buckets) surveys.push(await surveyBucket(run, name));
  const room = await tier.api.room();
  const holding = surveys.filter(({ onTier }) => onTier.objects > 0);
  const look: Look = {
    tier: tier.name,
    store: tier.store,
    buckets: holding.map(({ name, onTier, toRewrite, toRelay }) => ({ name, onTier, toRewrite, toRelay })),
    roomBytes: usableBytes(room),
    obstacles: obstaclesTo(run, surveys, room),
    effects: effectsOf(run, surveys),
  };
  watcher.onLook(look);

  const rewriter = new Rewriter(run, (problem) => watcher.onFailedProof(problem));
  const mayWrite = !options.dryRun && look.obstacles.length === 0;
  const { left, unlisted } = mayWrite
    ? await drainAll(run, surveys, rewriter)
    : await onlyCount(run, surveys, rewriter);
  const { rewritten, problems, stoppedBy } = rewriter;
  const isDone = !unlisted && left.objects + problems.count + look.obstacles.length === 0;
  const notes = isDone && !options.buckets ? await notesOn(tier) : [];
  return { ...look, notes, staying: run.staying, isDone, rewritten, left, unlisted, stoppedBy, problems };
}

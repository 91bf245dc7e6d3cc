// The look before a drain: what one bucket has on the tier, and what would be done with each version. It only reads.
import type { BucketSettings } from '../../backends/contract/backend.ts';
import type { Headers } from '../../backends/contract/objects.ts';
import { pMapIterable } from 'p-map';
import { listedHistories, type History } from '../../objects/histories.ts';
import { partCountIn } from '../../objects/parts.ts';
import type { Amount } from '../../objects/progress.ts';
import { Spool } from '../../objects/spool.ts';
import { withoutDetails } from '../../objects/versions.ts';
import { addTo, asMoved, ENCRYPTION, isOn, lookOnTier, nothing, openBucket, wasAnswered } from '../moved.ts';
import type { Moved, TierBucket } from '../moved.ts';
import type { Run } from './run.ts';
import { dateInPlace, encryptionAfter, keepsEtag, wayOf, type BucketFacts, type Case } from './ways.ts';

export type Planned = Moved & { date?: number };

/** The versions of one key that are to be rewritten. */
export interface KeyPlan {
  key: string;
  versions: Planned[];
  /** The ids of all its versions and markers, oldest first. */
  order: (string | undefined)[];
}

type Settings = Partial<Pick<BucketSettings, 'lifecycle' | 'quota' | 'replication' | 'notifications'>>;

export interface BucketSurvey extends TierBucket, Settings {
  facts: BucketFacts;
  /** In the order of the keys. */
  plan: Spool<KeyPlan>;
  /** Of all its versions, wherever they are. */
  usedBytes: number;
  onTier: Amount;
  toRewrite: Amount;
  toRelay: Amount;
  largestBytes: number;
  newlyEncrypted: number;
  withNewEtags: number;
}

async function readSettings({ tier }: Run, bucket: TierBucket): Promise<Settings & { facts: BucketFacts }> {
  const [{ settings, buckets }, { name, versioning, exclusions }] = [tier.backend, bucket];
  const [lifecycle, quota, replication, notifications, retention, encryption, hasObjectLock] = await Promise.all([
    settings.lifecycle?.read(name),
    settings.quota?.read(name),
    settings.replication?.read(name),
    settings.notifications?.read(name),
    settings.retention?.read(name),
    settings.encryption?.read(name),
    buckets.hasObjectLock(name),
  ]);
  const rules = lifecycle?.filter(({ status }) => status !== 'Disabled');
  const facts = {
    versioning,
    exclusions,
    hasObjectLock,
    hasDefaultRetention: retention !== undefined,
    defaultEncryption: encryption && (encryption.type === 'SSE-KMS' ? 'aws:kms' : 'AES256'),
    expires: rules?.some((rule) => rule.expiration?.days !== undefined || rule.noncurrentVersionExpiration) ?? false,
  };
  return { lifecycle: rules, quota, replication, notifications, facts };
}

/** Asks the server about a version as it is now. */
export async function caseOf(run: Run, bucket: BucketSurvey, version: Planned): Promise<Case | 'gone' | 'needsKey'> {
  const headers = await lookOnTier(run.tier.name, bucket.objects, version);
  if (typeof headers === 'string') return headers;
  const locks = bucket.facts.hasObjectLock ? await bucket.objects.locks(version) : undefined;
  return { ...caseFrom(run, bucket, version, headers), locks };
}

function caseFrom(
  { rules, options }: Run,
  { facts }: BucketSurvey,
  { key, id, date }: Planned,
  headers: Headers,
): Case {
  return { key, id, date, headers, bucket: facts, rules, allowed: options, now: Date.now() };
}

/** Spares a call for the usual object. Each version is asked about before it is rewritten, in any case. */
function caseInList(run: Run, bucket: BucketSurvey, version: Planned): Case | undefined {
  const { facts, replication } = bucket;
  const { headers, etag, size } = version;
  if (!headers || run.options.dryRun || facts.hasObjectLock || facts.defaultEncryption || replication?.length)
    return undefined;
  if (partCountIn(etag) > 0 || Object.keys(headers).some((name) => name.startsWith(ENCRYPTION))) return undefined;
  return caseFrom(run, bucket, version, { ...headers, etag, 'content-length': String(size) });
}

function movedIn({ tier, rules }: Run, bucket: TierBucket, { key, versions }: History): Planned[] {
  const dates = versions.map(({ modifiedAt }) => modifiedAt);
  const isLater = bucket.versioning === 'never' && rules.needsLaterDate;
  return versions.flatMap((version, index) => {
    if (!isOn(tier.name, version)) return [];
    const date = isLater ? (version.modifiedAt + 1) * 1000 : dateInPlace(dates, index);
    return { ...asMoved(bucket, key, version), date };
  });
}

const hasTags = ({ tags = {} }: Moved): boolean => Object.keys(tags).length > 0;

/** Counts the version, and says whether it is to be rewritten. */
function admit(run: Run, survey: BucketSurvey, version: Planned, one: Case | 'needsKey'): boolean {
  addTo(survey.onTier, version.size);
  if (run.leaves(survey.name, version, one) || one === 'needsKey') return false;
  if (run.isOverLimit(survey.name, version)) return false;
  const encryption = encryptionAfter(one);
  addTo(survey.toRewrite, version.size);
  if (wayOf(one) === 'relay') addTo(survey.toRelay, version.size);
  if (encryption && !one.headers[ENCRYPTION]) survey.newlyEncrypted++;
  if (!keepsEtag(one)) survey.withNewEtags++;
  survey.largestBytes = Math.max(survey.largestBytes, version.size);
  return true;
}

export async function surveyBucket(run: Run, name: string): Promise<BucketSurvey> {
  const bucket = await openBucket(run.tier, name);
  const survey: BucketSurvey = {
    ...bucket,
    ...(await readSettings(run, bucket)),
    plan: new Spool(),
    usedBytes: 0,
    onTier: nothing(),
    toRewrite: nothing(),
    toRelay: nothing(),
    largestBytes: 0,
    newlyEncrypted: 0,
    withNewEtags: 0,
  };
  async function* withMoved(): AsyncGenerator<[History, Planned[]]> {
    for await (const history of listedHistories(bucket)) {
      for (const { size } of history.versions) survey.usedBytes += size;
      const moved = movedIn(run, bucket, history);
      if (moved.length > 0) yield [history, moved];
    }
  }
  // A version that the server will not tell of is planned all the same. Its turn then names it, and holds up no other.
  const asPlain =
    (version: Planned) =>
    (error: unknown): Case => {
      if (!wasAnswered(error)) throw error;
      return caseFrom(run, survey, version, { etag: version.etag, 'content-length': String(version.size) });
    };
  const plan = async ([{ key, versions: all }, moved]: [History, Planned[]]): Promise<KeyPlan> => {
    const versions: Planned[] = [];
    for (const version of moved) {
      const one = caseInList(run, survey, version) ?? (await caseOf(run, survey, version).catch(asPlain(version)));
      if (one !== 'gone' && admit(run, survey, version, one))
        versions.push({
          ...withoutDetails(version),
          key,
          date: version.date,
          tags: hasTags(version) ? version.tags : undefined,
        });
    }
    return { key, versions, order: all.map(({ id }) => id) };
  };
  for await (const planned of pMapIterable(withMoved(), plan, { concurrency: run.options.transfers }))
    if (planned.versions.length > 0) survey.plan.add(planned);
  return survey;
}
